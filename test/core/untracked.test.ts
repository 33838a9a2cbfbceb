import { describe, expect, test } from 'vitest';
import { imageNamesRelease } from '../../src/core/criteria/release.js';
import { documentOf } from '../../src/core/document.js';
import { headline } from '../../src/report/verdict.js';
import { expectRun, fleet, gap, probe, row, served, simulate, unit } from '../support/simulation.js';

const TRACKER_ROLES = ['errors', 'sessions', 'drops', 'traces', 'canary'];
const naming = () => probe('expected', { release: '2.0.0' });
const untracked = (world, more) =>
  simulate({ probe: naming, ...world }, { without: TRACKER_ROLES, tracker: { off: true, settleMs: 0 }, ...more });

describe('with no tracker', () => {
  test('a healthy release verifies after stableFor, and the record says what was not checked', () => {
    const run = expectRun(untracked(), 'verified');
    expect(run.second).toBe(6);
    expect(headline(documentOf(run.policy, run, 'run'))).toBe('VERIFIED (no tracker): shop@2.0.0 works in prod.');
    expect(run.of('tracker').evidence.not_checked).toContain('error events');
    expect(run.of('errors').evidence.events).toBeNull();
  });

  test('a 500 fails it', () => {
    const traffic = (second) => served(second, [row(20), ...(second === 3 ? [row(1, { status: 500 })] : [])]);
    expectRun(untracked({ traffic }), 'failed', 'errors:server_errors');
  });

  test('a traffic source that stops answering is no zero', () => {
    expectRun(untracked({ traffic: (second) => (second < 3 ? served(second, [row(200)]) : gap()) }), 'unproven');
  });

  test('something must name the release', () => {
    const world = { probe: () => probe() };
    expectRun(untracked(world), 'unproven', 'release:no_match');
    expectRun(untracked(world, { images: ['shop:2.0.0'] }), 'verified');
    expectRun(
      untracked({ ...world, traffic: (second) => served(second, [row(20, { release: '2.0.0' })]) }),
      'verified',
    );
  });

  test.each([
    ['shop:2.0.0', true],
    ['2.0.0', true],
    ['registry:5000/shop:v2.0.0-alpine', true],
    ['shop:3f9c1ab', true],
    ['shop@sha256:0123456789abcdef', true],
    ['shop', false],
    ['registry:5000/shop', false],
    ['shop:latest', false],
    ['shop:1.9.0', false],
  ])('the image %s names shop@2.0.0: %s', (image, names) => {
    expect(imageNamesRelease({ release: 'shop@2.0.0' }, image)).toBe(names);
  });
});

describe('a worker', () => {
  const worker = (world) => simulate(world, { without: ['probe'] });
  const jobs = (failed) => (second) =>
    served(second, [row(20, { route: null }), ...(failed ? [row(failed, { route: null, failure: 'timeout' })] : [])]);

  test('verifies on its containers and jobs', () => {
    const run = expectRun(worker({ traffic: jobs(0) }), 'verified');
    expect([run.of('url').status, run.of('traffic').summary]).toEqual([
      'skipped',
      expect.stringContaining('real jobs'),
    ]);
  });

  test('fails on failed jobs, and on a restart', () => {
    expect(expectRun(worker({ traffic: jobs(4) }), 'failed').of('errors').summary).toMatch(/failed jobs: timeout$/);
    const containers = (second) => fleet([unit({ restarts: Number(second > 2) })]);
    expectRun(worker({ traffic: jobs(0), containers }), 'failed', 'containers:restarted');
  });

  test('counts the good jobs from before the run beside the failed ones', () => {
    const backlog = [row(5000, { route: null }), row(10, { route: null, failure: 'timeout' })];
    const traffic = (second) =>
      served(second, second === 0 ? backlog : [row(20, { route: null })], {}, { filtered: false });
    const run = simulate({ traffic }, { without: ['probe'], errors: { budget: 0.01 } });
    expect(expectRun(run, 'verified').of('traffic').evidence.not_attributed).toBe(0);
  });

  test('is never live without containers', () => {
    expect(simulate({}, { without: ['probe', 'containers'] }).live).toBeNull();
  });
});

test("log records that the app's SDK dropped are losses of a tracker that reads logs, and of no other", () => {
  const traffic = (second) =>
    served(second, [row(20)], {}, { lostLogs: [{ why: 'queue_full', count: Number(second === 2) }] });
  const run = (tracker) => simulate({ traffic }, { without: ['sessions', 'drops', 'traces'], tracker });
  expect(run({ readsLogs: true }).of('tracker')).toMatchObject({
    reason: 'errors_lost',
    evidence: { lost: { 'log_sdk/queue_full': 1 } },
  });
  expect(run({ readsLogs: true, acceptLoss: ['queue_full'] }).of('tracker').status).toBe('pass');
  expect(run({}).of('tracker').summary).toContain('losses were not checked');
});
