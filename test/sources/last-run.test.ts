import { appendFileSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { observationSchema } from '../../src/core/observations.js';
import { readOnce } from '../../src/kit/source.js';
import { lastRunSource } from '../../src/run/last-run.js';
import { measureRun } from '../../src/run/stored-traffic.js';
import { readObservations } from '../../src/store/observation-log.js';
import { criterion, expectOutcome, OLD, Production, RELEASE } from '../support/production.js';
import { scratch } from '../support/servers.js';

const DAY = 86_400_000;
const PROJECTS = join(import.meta.dirname, '../fixtures/prodproof-1-projects');
const sum = (items, key) => Math.round(items.reduce((total, item) => total + item[key], 0) * 1000) / 1000;

/** A copy of a stored run of the first format, and a way to read its ledger as the next release would. */
async function project(name) {
  const out = scratch();
  cpSync(join(PROJECTS, name), out, { recursive: true });
  const entry = JSON.parse(readFileSync(join(out, 'ledger.jsonl'), 'utf8'));
  const stored = await readObservations(join(out, entry.run, 'observations.jsonl'));
  const read = (change = {}) => {
    const policy = { ...stored.policy, release: 'shop@3.0.0', startedAt: stored.endedAt + 60_000, ...change };
    const view = { baselineEnd: policy.startedAt, live: null, needsBaseline: true };
    return readOnce(lastRunSource(out, policy.service), { policy, view });
  };
  const append = (change, times = 1) =>
    appendFileSync(join(out, 'ledger.jsonl'), `${JSON.stringify({ ...entry, ...change })}\n`.repeat(times));
  return { out, entry, stored, read, append };
}

test('a run reads the one before it from its own folder for records', async () => {
  const world = await Production.open();
  const as = (release) => {
    world.config.release = world.app.release = world.tags.release = release;
  };
  as(OLD);
  world.config.errors = { max: 10, failOnNew: false };
  world.config.stableFor = '1s';
  const onLive = () =>
    setTimeout(() => {
      world.serve('/refund', 500, 3);
      world.serve('/cart', 404, 4);
      for (const title of ['Known', 'Known', 'Noise']) world.error({ title });
    }, 300);
  const first = await world.verify({ onLive });
  expectOutcome(first, 'verified');

  as(RELEASE);
  world.config.errors = { budget: '20%', ignoreIssues: ['SHOP-2'], ignoreReleases: [OLD] };
  const second = await world.verify();
  const { observations } = await readObservations(join(world.out, second.run, 'observations.jsonl'));
  const seen = observations.find(({ source }) => source === 'ledger:baseline');
  expect(seen).toMatchObject({ kind: 'baseline', origin: 'run', releases: [OLD], attempts: [] });
  const rows = seen.batches.flatMap((batch) => batch.rows);
  const countOf = (route, status) =>
    sum(
      rows.filter((row) => row.route === route && row.status === status),
      'count',
    );
  expect([countOf('/refund', 500), countOf('/cart', 404)]).toEqual([3, 4]);
  const good = countOf('/checkout', 200);
  expect(good).toBeGreaterThanOrEqual(criterion(first, 'traffic').evidence.requests);
  expect(['requests', 'failed', 'errors'].map((key) => sum(seen.series, key))).toEqual([good + 3, 3, 2]);
  expect(seen.series.length).toBeGreaterThan(3);
});

test.each(readdirSync(PROJECTS))('reads the stored run %s', async (name) => {
  const { entry, stored, read } = await project(name);
  const seen = await read();
  observationSchema.parse({ ...seen, source: 'ledger:baseline', began: 0, at: 0 });
  if (entry.outcome !== 'verified') return expect(seen).toMatchObject({ series: [], releases: [] });
  expect(seen.releases).toEqual([entry.release]);
  expect(sum(seen.series, 'requests')).toBeGreaterThanOrEqual(stored.policy.traffic.minRequests);
  expect('failed' in seen.series[0]).toBe(stored.policy.sources.some(({ role }) => role === 'traffic'));
});

test.each([
  ['the same release', ({ policy }) => ({ release: policy.release })],
  ['another environment', () => ({ env: 'elsewhere' })],
  ['another service', () => ({ service: 'billing' })],
  ['over 30 days ago', ({ endedAt }) => ({ startedAt: endedAt + 31 * DAY })],
])('a run of %s is no baseline', async (_, change) => {
  const { stored, read } = await project('budget-verified');
  expect(await read(change(stored))).toMatchObject({ kind: 'baseline', series: [], releases: [] });
});

test('passes over a run without observations, with a note', async () => {
  const { entry, read, append } = await project('budget-verified');
  append({ release: 'shop@2.5.0', run: 'gone', document: 'gone/evidence.json' });
  append({ release: 'shop@2.6.0' });
  expect(await read()).toMatchObject({
    releases: [entry.release],
    notes: [expect.stringContaining('those of another run'), expect.stringContaining('gone of shop@2.5.0')],
  });
});

test('leaves out the errors of a run that did not ignore what is ignored today', async () => {
  const { stored, read } = await project('budget-verified');
  const seen = await read({ errors: { ...stored.policy.errors, ignoreQueries: ['title:Bot'] } });
  expect(seen.series.map(({ errors }) => errors)).toEqual(seen.series.map(() => undefined));
  expect(seen.notes).toEqual([expect.stringContaining('title:Bot')]);
});

test('an earlier run of this release is an attempt from live, or from its start if it failed before', async () => {
  const world = await Production.open();
  const stored = async ({ run }) => readObservations(join(world.out, run, 'observations.jsonl'));
  const live = await stored(await world.verify());
  Object.assign(world.containers[0], { status: 'exited', exitCode: 1, finishedAt: Date.now() });
  world.config.timeout = '1s';
  const crashed = await world.verify();
  expectOutcome(crashed, 'failed');
  const { policy, endedAt } = await stored(crashed);
  const view = { baselineEnd: Date.now(), live: null, needsBaseline: true };
  const { attempts } = await readOnce(lastRunSource(world.out, 'shop'), { policy, view });
  expect(attempts).toEqual([
    { from: expect.any(Number), until: live.endedAt },
    { from: policy.startedAt, until: endedAt },
  ]);
  expect(attempts[0].from).toBeGreaterThan(live.policy.startedAt);
});

test('a long run has at most 720 steps', async () => {
  const { stored } = await project('access-log');
  const last = stored.observations.findLast(({ kind }) => kind === 'requests');
  const before = sum(measureRun(stored, stored.policy).series, 'requests');
  for (let second = 1; second <= 3000; second += 1) {
    const at = stored.endedAt + second * 1000;
    const rows = [{ route: '/checkout', status: 200, count: 2 }];
    const batches = [{ process: 'log', processStartedAt: null, from: at - 1000, to: at, rows }];
    stored.observations.push({ ...last, began: at, at, through: at, batches });
  }
  const { series } = measureRun({ ...stored, endedAt: stored.endedAt + 3_000_000 }, stored.policy);
  expect(series.length).toBeLessThanOrEqual(720);
  expect(series.length).toBeGreaterThan(360);
  expect(sum(series, 'requests')).toBe(before + 6000);
});

test('finds the run under 100,000 lines of others', async () => {
  const { entry, read, append } = await project('budget-verified');
  append({ service: 'billing', release: 'billing@1' }, 100_000);
  expect((await read()).releases).toEqual([entry.release]);
});

test('a ledger that cannot be read is a gap', async () => {
  const { out, read } = await project('budget-verified');
  rmSync(join(out, 'ledger.jsonl'));
  mkdirSync(join(out, 'ledger.jsonl'));
  expect(await read()).toMatchObject({ kind: 'gap', reason: 'unreadable' });
});
