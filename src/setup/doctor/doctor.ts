// Before a deploy: can each source be read, and will a run have what it needs? It sends nothing and writes nothing.

import { type Loaded, warningsOf } from '../../config/load.js';
import { trackerOf } from '../../config/vendors.js';
import { imageNamesRelease } from '../../core/criteria/release.js';
import { isUp, membersOf } from '../../core/facts/containers.js';
import type { Container, Observation, Observed } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import { answersAs } from '../../core/releases.js';
import { list, plural } from '../../core/words.js';
import { type Diagnosis, failure, risk } from '../../kit/diagnosis.js';
import { byNearness } from '../../kit/nearest.js';
import { Gap, type Source } from '../../kit/source.js';
import type { TrackerState } from '../../kit/vendor.js';
import { faultOf } from '../../probes/answer.js';
import { type Inspection, inspect } from '../../run/inspect.js';
import { examineBaseline, forecastTraffic, suggestBudget } from './forecast.js';
import { examineTraffic } from './traffic.js';

/** `tracked` has the releases that the tracker hears from. The probe's answer should name one of them. */
function probeLine(name: string, seen: Observation | null, tracked: string[]): Diagnosis {
  if (seen?.kind !== 'probe') return failure('url', name, seen?.kind === 'gap' ? seen : { detail: 'no answer' });
  if (seen.status === undefined)
    return failure('url', name, { ...seen, next: 'Check the URL. It must lead to the app itself, from this machine.' });
  if (seen.cache) return risk('url', `${name} was answered by a cache`, 'Probe a path that the cache passes through.');
  const fault = faultOf(seen);
  if (fault) return risk('url', `${name} ${fault}`, 'Unless the deploy changes that, the probe will not pass.');
  const { release } = seen;
  const text = `${name} answers ${seen.status}${release ? ` as ${release}` : ''}`;
  if (!release || tracked.length === 0 || tracked.some((one) => answersAs(one, release)))
    return { level: 'ok', topic: 'url', text };
  return risk(
    'url',
    `${text}, but the tracker hears from ${list(tracked)}`,
    "A run needs one name for both. Have the app report the same release to each, or correct the probe's `release`.",
  );
}

const MOST_CANDIDATES = 8;

async function noMatch(source: Source, detail: string, advice: string | undefined): Promise<Diagnosis> {
  const names = await source.candidates?.().catch((error) => (error instanceof Gap ? [] : Promise.reject(error)));
  const closest = byNearness(source.name, new Set(names));
  const offer = closest.length > 0 ? `These are there: ${list(closest, MOST_CANDIDATES)}.` : undefined;
  return failure('containers', source.name, { detail, next: [offer, advice].filter(Boolean).join(' ') });
}

/** Before a deploy, the containers that serve are those of any release. */
const servingOf = (seen: Observed<'containers'>): Container[] =>
  membersOf({
    ...seen,
    containers: seen.containers.map((one) => (one.belongs === 'other' ? { ...one, belongs: 'release' } : one)),
  });

function troubleOf(seen: Observed<'containers'>): string | undefined {
  if (seen.rollout?.desired === 0) return 'it is scaled to zero replicas';
  if (seen.rollout?.paused && !seen.rollout.inSteps) return 'the rollout is paused';
  const serving = servingOf(seen);
  const down = serving.filter((one) => !isUp(one) && one.state !== 'starting');
  if (down.length > 0) return list(down.map(({ name, state, detail }) => `${name} is ${detail ?? state}`));
  return serving.some(isUp) ? undefined : 'none is ready';
}

async function examineContainers(source: Source, read: Inspection['read']): Promise<Diagnosis> {
  const { name } = source;
  const seen = await read(source);
  if (seen?.kind === 'gap' && seen.reason === 'no_match') return noMatch(source, seen.detail, seen.next);
  if (seen?.kind !== 'containers')
    return failure('containers', name, seen?.kind === 'gap' ? seen : { detail: 'no answer' });
  if (!seen.rollout && seen.containers.length === 0)
    return noMatch(source, 'no container matches', 'Check the name or label, and that this is the right host.');
  const up = seen.containers.filter(isUp);
  const unchecked = up.filter(({ state }) => state === 'running').length;
  const text = `${name}: ${plural(up.length, 'container')} up${up[0] ? `, on ${up[0].image}` : ''}${unchecked > 0 ? `; ${unchecked} with no health check` : ''}`;
  const trouble = troubleOf(seen);
  if (!trouble) return { level: 'ok', topic: 'containers', text };
  return risk('containers', `${text}; ${trouble}`, 'Unless the deploy changes that, the release will not go live.');
}

/** A run cannot tell the new release from the old one unless something names it. */
function examineNaming(
  { images = [], tracker: { off }, advice }: Policy,
  answers: (Observation | null)[],
  hasLabel: boolean,
  tracker: TrackerState,
): Diagnosis[] {
  const signs = [
    answers.some((seen) => seen?.kind === 'probe' && seen.release !== undefined),
    // The coming release has no name yet, so any version will do.
    images.some((image) => /^v?\d/.test(image) || imageNamesRelease({ release: '' }, image)),
    hasLabel,
    // A tracker that lists no releases has a risk of its own for an app that sends none.
    !off && tracker.releases?.length !== 0,
  ];
  if (signs.includes(true)) return [];
  const text = `nothing names the release: no probe's answer, no image, no label on requests${off ? '' : ', and nothing that reaches the tracker'}`;
  return [risk('release', text, advice.announceRelease)];
}

async function examineAll(inspection: Inspection, sampleMs: number): Promise<Diagnosis[]> {
  const { setup, policy, sources, read } = inspection;
  const of = (role: Source['role']): Source[] => sources.filter((source) => source.role === role);
  const { vendor, section } = trackerOf(setup.config);
  const [answers, containers, tracker] = await Promise.all([
    Promise.all(of('probe').map(read)),
    Promise.all(of('containers').map((source) => examineContainers(source, read))),
    vendor.diagnose(section, setup, policy),
  ]);
  const traffic = await examineTraffic(setup, policy, of('traffic'), read, sampleMs);
  const baseline = await examineBaseline(inspection);
  const { config } = setup;
  const probes = of('probe').map(({ name }, index) => {
    // With `equals`, the probe is meant to report something other than the release's name.
    const isCompared = config.probes[index]?.release?.equals === undefined;
    return probeLine(name, answers[index] ?? null, (isCompared && tracker.releases) || []);
  });
  const canForecast = of('traffic').length > 0 ? traffic.load : tracker.load;
  return [
    ...warningsOf(config).map((text) => risk('config', text)),
    ...probes,
    ...containers,
    ...traffic.lines,
    ...(canForecast ? [forecastTraffic(config, policy.advice, traffic.load, tracker.load)] : []),
    ...tracker.lines,
    ...examineNaming(policy, answers, traffic.hasReleaseLabel ?? false, tracker),
    ...baseline.lines,
    ...suggestBudget(config, policy, traffic.load, tracker.load, baseline.exists),
  ];
}

export const examine = async (loaded: Loaded, sampleMs: number): Promise<Diagnosis[]> =>
  loaded.secrets.scrubIn(await inspect(loaded, (inspection) => examineAll(inspection, sampleMs)));
