// Would a release that throws on every request be stopped? The tracker must show errors, and the config must count them.
import type { Loaded } from '../../config/load.js';
import { trackerOf } from '../../config/vendors.js';
import { decide } from '../../core/decide.js';
import { ceilTo, SECOND_MS, sumOf } from '../../core/numbers.js';
import type { Observation, Observed } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import { number, plural } from '../../core/words.js';
import { Gap } from '../../kit/source.js';
import { inspect } from '../../run/inspect.js';
import type { Trial } from './trial.js';
import { broken, type Look, look } from './trial.js';

const topic = 'errors';
const STEPS = 10;
const fake = (text: string, next?: string): Trial => ({ mark: 'FAKE', topic, text, next });

/** What the real judge says of a run in which each of `count` requests, spread over `stableFor`, has an error of a new issue. */
function failsOn(count: number, { policy: real }: Look, read: Observed<'errors'>): boolean {
  const start = ceilTo(read.at, SECOND_MS);
  const stepMs = ceilTo(Math.max(1, real.stableForMs / STEPS), SECOND_MS);
  const end = start + STEPS * stepMs;
  const sources = (['probe', 'traffic', 'errors'] as const).map((role) => ({
    id: role,
    role,
    name: role,
    reproduce: '',
  }));
  const policy: Policy = { ...real, sources, startedAt: start, since: start, timeoutMs: 2 * (end - start) };
  const steps = Array.from({ length: STEPS }, (_, step) => start + step * stepMs);
  const issue = { id: 'made-up', title: 'a made-up error', age: 'new' } as const;
  const buckets = steps.map((from) => ({ issue: issue.id, from, until: from + stepMs, count: count / STEPS }));
  const rows = [{ route: null, release: policy.release, status: 200, count: count / STEPS }];
  const batches = steps.map((from) => ({ process: '', processStartedAt: null, from, to: from + stepMs, rows }));
  const observations: Observation[] = [
    { kind: 'probe', answer: 'expected', detail: 'answered 200', source: 'probe', began: start, at: start },
    { kind: 'requests', batches, through: end, filtered: true, source: 'traffic', began: end, at: end },
    { ...read, from: start, issues: [issue], recount: { from: 0, buckets }, source: 'errors', began: end, at: end },
  ];
  return decide(policy, observations, end).findings.some(({ id, status }) => id === topic && status === 'fail');
}

async function proofOfErrors(loaded: Loaded, against: string): Promise<Trial | undefined> {
  const { vendor, section } = trackerOf(loaded.config);
  if (!vendor.proveErrors) return undefined;
  try {
    const proof = await inspect(loaded, async ({ setup }) => vendor.proveErrors?.(section, setup));
    const text = `tracker.${vendor.key} ${proof?.text}`;
    return proof?.isShown
      ? { mark: 'OK', topic, text: `goes red for ${against}, and ${text}` }
      : fake(text, proof?.next);
  } catch (error) {
    if (error instanceof Gap) return broken(topic, { text: error.message, next: error.report.next });
    throw error;
  }
}

/** `seen` is a look at the tracker for a release that never existed. */
export async function falsifyErrors(loaded: Loaded, seen: Look): Promise<Trial> {
  const { policy, observations } = seen;
  const read = observations.findLast((one) => one.kind === 'errors');
  if (!read) return { mark: 'n/a', topic, text: 'there is no source of errors' };

  const accepted = sumOf(
    observations.flatMap((one) => (one.kind === 'drops' ? one.buckets : [])),
    ({ key, start, count }) => (key === 'accepted' && start >= read.from ? count : 0),
  );
  if (accepted > 0 && read.stored === 0)
    return fake(
      `the tracker has accepted ${plural(accepted, 'event')}, and the query for errors finds none`,
      "Check the tracker's status, and that the token can see the project.",
    );

  const catchAll = policy.errors.ignoreQueries.find((one) => trackerOf(loaded.config).vendor.matchesEverything?.(one));
  if (catchAll) return fake(`"${catchAll}" in errors.ignoreQueries matches every error`, 'Narrow it, or remove it.');

  const { minRequests } = policy.traffic;
  const against = `an error in each of ${plural(minRequests, 'request')}`;
  if (!failsOn(minRequests, seen, read))
    return fake(
      `does not go red for ${against}`,
      `Lower errors.max or errors.budget, or raise traffic.minRequests above ${number(minRequests)}.`,
    );

  const proof = await proofOfErrors(loaded, against);
  if (proof) return proof;

  // Where some release has real errors, the queries that only a bad release needs are tried on those.
  const release = read.tags.find((tag) => tag.errors > 0 && tag.environment === policy.tracker.environment)?.release;
  if (!release) return { mark: 'OK', topic, text: `goes red for ${against}; no release has had real errors to try` };
  const real = await look(loaded, { release, containers: [] }, ['errors']);
  if (real.gap) return broken(topic, real.gap);
  const short = real.observations.findLast((one) => one.kind === 'errors')?.incomplete;
  return short
    ? fake(`the errors of ${release} are not all found: ${short}`, 'Run prodproof doctor, which sends each query.')
    : { mark: 'OK', topic, text: `goes red for ${against}, and finds the real errors of ${release}` };
}
