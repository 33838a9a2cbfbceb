// Whether a selector finds containers, and whether they are as a run needs them.
import { isUp, membersOf } from '../../core/facts/containers.js';
import type { Container, Observed } from '../../core/observations.js';
import { list, plural } from '../../core/words.js';
import { type Diagnosis, failure, risk } from '../../kit/diagnosis.js';
import { byNearness } from '../../kit/nearest.js';
import { Gap, type Source } from '../../kit/source.js';
import type { Inspection } from '../../run/inspect.js';

const TOPIC = 'containers';
const MOST_CANDIDATES = 8;

async function noMatch(source: Source, detail: string, advice: string | undefined): Promise<Diagnosis> {
  const names = await source.candidates?.().catch((error) => (error instanceof Gap ? [] : Promise.reject(error)));
  const closest = byNearness(source.name, new Set(names));
  const offer = closest.length > 0 ? `These are there: ${list(closest, MOST_CANDIDATES)}.` : undefined;
  return failure(TOPIC, source.name, { detail, next: [offer, advice].filter(Boolean).join(' ') });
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

export async function examineContainers(source: Source, read: Inspection['read']): Promise<Diagnosis> {
  const { name } = source;
  const seen = await read(source);
  if (seen?.kind === 'gap' && seen.reason === 'no_match') return noMatch(source, seen.detail, seen.next);
  if (seen?.kind !== 'containers') return failure(TOPIC, name, seen?.kind === 'gap' ? seen : { detail: 'no answer' });
  if (!seen.rollout && seen.containers.length === 0)
    return noMatch(source, 'no container matches', 'Check the name or label, and that this is the right host.');
  const up = seen.containers.filter(isUp);
  const unchecked = up.filter(({ state }) => state === 'running').length;
  const text = `${name}: ${plural(up.length, 'container')} up${up[0] ? `, on ${up[0].image}` : ''}${unchecked > 0 ? `; ${unchecked} with no health check` : ''}`;
  const trouble = troubleOf(seen);
  if (!trouble) return { level: 'ok', topic: TOPIC, text };
  return risk(TOPIC, `${text}; ${trouble}`, 'Unless the deploy changes that, the release will not go live.');
}
