import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expectOutcome, Production } from './production.js';
import { cli, scratch } from './servers.js';

/** One real verified run, and copies of its project for tests to spoil. */
export async function verifiedProject(prepare = async () => ({})) {
  const world = await Production.open();
  const document = await world.verify({ commit: 'abcdef1234567', ...(await prepare(world)) });
  expectOutcome(document, 'verified');
  return () => {
    const dir = scratch();
    cpSync(world.dir, dir, { recursive: true, filter: (path) => !path.endsWith('.sock') });
    const folder = join(dir, '.prodproof', document.run);
    const file = join(folder, 'evidence.json');
    return {
      ...{ world, dir, folder, file, document: structuredClone(document) },
      write: (name, content) =>
        writeFileSync(join(dir, name), typeof content === 'string' ? content : JSON.stringify(content)),
      edit(change) {
        const copy = JSON.parse(readFileSync(file, 'utf8'));
        change(copy);
        writeFileSync(file, JSON.stringify(copy));
      },
      /** Adds a line to the ledger: the last one, changed. */
      later(change) {
        const ledger = join(dir, '.prodproof/ledger.jsonl');
        const last = JSON.parse(readFileSync(ledger, 'utf8').trim().split('\n').at(-1));
        writeFileSync(
          ledger,
          `${JSON.stringify({ ...last, run: 'later', document: 'later/gap-report.json', ran_at: new Date().toISOString(), ...change })}\n`,
          { flag: 'a' },
        );
      },
      cli: (args, options = {}) =>
        cli(args, { cwd: dir, ...options, env: { SENTRY_URL: world.env.SENTRY_URL, ...options.env } }),
    };
  };
}

/** The run is signed with `prodproof.key`, and has an attachment. `other.pub` is a key that did not sign it. */
export const signedProject = () =>
  verifiedProject(async (world) => {
    for (const name of ['prodproof', 'other']) await cli(['keygen', name], { cwd: world.dir });
    world.config.checks = [{ id: 'note', file: 'other.pub', attach: 'other.pub' }];
    return { sign: join(world.dir, 'prodproof.key') };
  });
