import { execFileSync } from 'node:child_process';
import { expect } from 'vitest';
import { Production } from './production.js';
import { cli } from './servers.js';

const gitAt = (date, { dir }, args) =>
  execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', '-c', 'commit.gpgsign=false', ...args], {
    cwd: dir,
    env: { ...process.env, GIT_COMMITTER_DATE: date.toISOString() },
    encoding: 'utf8',
    stdio: 'pipe',
  }).trim();

/** Its commits are a minute old. Git keeps whole seconds, so a quick run would not be clearly newer than one of now. */
export const git = (world, ...args) => gitAt(new Date(Date.now() - 60_000), world, args);

/** A commit that is newer than every run so far. */
export const commitNow = (world) => gitAt(new Date(), world, ['commit', '--allow-empty', '-m', 'More work']);

/** A production whose config is committed. */
export async function committedWorld(bend = () => {}) {
  const world = await Production.open();
  bend(world);
  world.save();
  for (const args of ['init', 'add prodproof.yaml', 'commit -m config']) git(world, ...args.split(' '));
  return world;
}

/** The ruling, with the ids of the lines that refuse and the text of all. The gate gets no variable of the run's. */
export async function ruling({ dir }, ...args) {
  const { code, stdout, stderr } = await cli(['gate', '--json', '--allow-loopback', ...args], {
    cwd: dir,
    env: { SENTRY_URL: '' },
  });
  if (code > 1 || stdout === '') throw new Error(stderr);
  const { lines } = JSON.parse(stdout);
  const marked = (wanted) => lines.filter(({ mark }) => mark === wanted).map(({ id }) => id);
  return { code, failed: marked('FAIL'), noted: marked('note'), text: lines.map(({ text }) => text).join('\n') };
}

export const ACCEPTED = { code: 0, failed: [] };
export const refusedBy = (id, text) => ({ code: 1, failed: [id], text: expect.stringContaining(text) });
