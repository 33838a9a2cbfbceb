// Every tracker takes the same releases for its baseline, and never this one under another spelling.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { isReleaseBefore } from '../../src/core/releases.js';
import { OLD, Production, RELEASE } from '../support/production.js';
import { json, listen } from '../support/servers.js';

const END = Math.floor(Date.now() / 60_000) * 60_000 - 60_000;
const AT = END - 600_000;
const TIME = new Date(AT).toISOString();

test.each([
  [OLD, {}, true],
  ['1.9.0', {}, true],
  [RELEASE, {}, false],
  ['2.0.0', {}, false],
  ['v2.0.0', {}, false],
  ['2.0.0+3f9c1ab', {}, false],
  ['2.0.0-rc.1', {}, true],
  [null, {}, true],
  ['worker@1', { ignoreReleases: ['worker@*'] }, false],
  ['worker@1', { siblings: ['worker@1'] }, false],
  ['worker@1', { siblings: ['worker@1'], alongside: true }, false],
  [OLD, { ignoreReleases: ['*'], alongside: OLD }, true],
  [null, { ignoreReleases: ['*'] }, false],
  [undefined, { ignoreReleases: ['*'] }, true],
])('%s with %j may be in the baseline: %s', (release, { alongside, ...errors }, expected) => {
  const policy = { release: RELEASE, alongside, errors: { ignoreReleases: [], ...errors } };
  expect(isReleaseBefore(policy, release)).toBe(expected);
});

/** Each gives the tracker one error for each of `releases`, and returns the id of its baseline. */
const sentry = (hasSearch) => (world, releases) => {
  world.tracker.hasSearch = hasSearch;
  for (const release of releases) world.error({ release, at: AT });
  return 'sentry:baseline';
};

function command(world, releases) {
  const events = releases.map((release) => ({ time: TIME, release, level: 'error' }));
  writeFileSync(join(world.dir, 'answer.json'), JSON.stringify({ protocol: 1, events }));
  world.config.tracker = { command: 'cat answer.json' };
  return 'command:baseline';
}

async function bugsink(world, releases) {
  const issue = { id: 'i', calculated_type: 'Error', calculated_value: '', first_seen: TIME, last_seen: TIME };
  const times = { timestamp: TIME, ingested_at: TIME, digested_at: TIME };
  const lists = {
    projects: [{ id: 1, name: 'shop', slug: 'shop' }],
    issues: [{ ...issue, digested_event_count: releases.length }],
    events: releases.map((_, index) => ({ id: `${index}`, event_id: `${index}`, digest_order: index + 1, ...times })),
  };
  const { url } = await listen((request, response) => {
    const [, list, id] = /0\/(\w+)\/(\d*)/.exec(request.url);
    const event = { data: { release: releases[id], environment: 'production', level: 'error' } };
    json(response, id ? event : { next: null, results: lists[list] });
  });
  world.env.BUGSINK_TOKEN = 'a-token-for-bugsink';
  world.config.tracker = { bugsink: { url, project: 'shop' } };
  return 'bugsink:baseline';
}

async function opensearch(world, releases) {
  const keyword = { keyword: { aggregatable: true } };
  const fields = {
    '@timestamp': { date: { aggregatable: true } },
    ...{ 'service.name': keyword, 'service.version': keyword, 'service.environment': keyword, 'log.level': keyword },
  };
  const times = { first: { value: AT }, last: { value: AT } };
  const aggregations = {
    indices: { sum_other_doc_count: 0, buckets: [{ key: 'logs-1' }] },
    groups: { buckets: releases.map((f0) => ({ key: { f0, f1: 'production', f2: 'error' }, doc_count: 1, ...times })) },
  };
  const whole = { timed_out: false, _shards: { total: 1, successful: 1, failed: 0 } };
  const { url } = await listen((_, response) =>
    json(response, { ...whole, aggregations, indices: ['logs-1'], fields }),
  );
  world.config.tracker = { opensearch: { url, index: 'logs-*', service: 'shop' } };
  return 'opensearch:baseline';
}

describe.each([
  ["Sentry's event search", sentry(true)],
  ["Sentry's issue list", sentry(false)],
  ['Bugsink', bugsink],
  ['tracker.command', command],
  ['OpenSearch', opensearch],
])('%s', (_, fill) => {
  test.each([
    ['this release by its bare version', ['1.9.0', '2.0.0', '2.0.0', 'v2.0.0', RELEASE]],
    ['errors with no release, or of another app', [OLD, null, null, 'worker@1']],
  ])('leaves out %s', async (_, releases) => {
    const world = await Production.open();
    const read = await world.source(await fill(world, releases));
    const seen = await read({ windowStart: END, baselineEnd: END, needsBaseline: true });
    expect(seen.series.reduce((sum, { errors }) => sum + errors, 0)).toBe(1);
    expect(seen.attempts.length).toBe(Number(releases.includes(RELEASE)));
    expect([releases[0]]).toEqual(expect.arrayContaining(seen.releases));
  });
});
