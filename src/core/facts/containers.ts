// What the containers have done, and what keeps them from being as they should.
import { addTo, getOrCreate, SECOND_MS } from '../numbers.js';
import type { Container, Observed } from '../observations.js';
import type { Policy } from '../policy.js';
import { duration, plural } from '../words.js';
import { type ContainerFacts, type Facts, liveOf, type Problem } from './state.js';

const CRASH_LOOP_RESTARTS = 3;
/** A container that turns unhealthy fails the release after so many reads and so long, or after `stableFor` if that is less. */
const UNHEALTHY = { reads: 3, ms: 30 * SECOND_MS };
const MOST_NOTES = 20;
/** A clean end, and SIGTERM: how a one-shot finishes and how a replica is scaled in. */
const ORDERLY_EXITS = [0, 143];

export const isUp = ({ state }: Container): boolean => state === 'healthy' || state === 'running';
const isDone = ({ state, exit }: Container): boolean =>
  state === 'exited' && !exit?.oomKilled && ORDERLY_EXITS.includes(exit?.code ?? 0);

/** The containers that are meant to be serving this release. */
export const membersOf = (seen: Observed<'containers'>): Container[] =>
  seen.containers.filter((one) => one.belongs === 'release' && one.state !== 'leaving' && !isDone(one));

export const otherReleasesOf = (seen: Observed<'containers'>): Container[] =>
  seen.containers.filter((one) => one.belongs === 'other' && isUp(one));

function describe({ name, detail, exit }: Container, what: string): string {
  const ending = exit && `${exit.oomKilled ? 'OOM killed, ' : ''}exit code ${exit.code}`;
  const why = [detail, ending].filter(Boolean).join('; ');
  return `${name} ${what}${why && ` (${why})`}`;
}

const STILL_IN_STEPS = 'The rollout has not moved all traffic yet. Run again once it has, or with a longer --timeout.';

function unknownState(one: Container): Problem {
  const excuse = "That is the platform's trouble, not the release's. Fix it, and run again.";
  return { reason: 'not_running', detail: describe(one, 'cannot be judged'), excuse };
}

/** What keeps these containers from being as they should, or null. After `live`, newcomers may still be starting. */
export function obstacle(seen: Observed<'containers'>, live: boolean): Problem | null {
  const { rollout } = seen;
  const members = membersOf(seen);
  const [other] = otherReleasesOf(seen);
  const up = members.filter(isUp).length;
  const behind = other !== undefined || up < (rollout?.desired ?? 1);
  const unknown = members.find(({ state }) => state === 'unknown');
  const down = members.find((one) => !isUp(one) && one.state !== 'unknown' && !(live && one.state === 'starting'));
  const inSteps = rollout?.inSteps && (!down || (down.state === 'starting' && up > 0));
  const planned = inSteps ? { excuse: STILL_IN_STEPS } : {};
  if (rollout?.desired === 0) return { reason: 'not_running', detail: 'it is scaled to zero replicas' };
  if (rollout?.paused && !live && (behind || rollout.awaited)) {
    const detail = `the rollout is paused with ${up} of ${rollout.desired} replicas on this release`;
    return { reason: 'paused', detail, ...planned };
  }
  if (rollout?.awaited) return { reason: 'wrong_release', detail: rollout.awaited };
  // A rollout waits for such a container, so what else is still starting or old follows from it.
  if (unknown && (!live || up === 0) && (!down || down.state === 'starting')) return unknownState(unknown);
  if (down?.state === 'exited') return { reason: 'exited', detail: describe(down, 'has exited') };
  if (down) return { reason: 'unhealthy', detail: describe(down, `is ${down.state}`), ...planned };
  if (other) return { reason: 'wrong_release', detail: `${other.name} still runs ${other.image}`, ...planned };
  if (!rollout && seen.containers.length === 0) return { reason: 'no_match', detail: 'no container matches' };
  if (up === 0) return { reason: 'not_running', detail: 'no container of this release is running', ...planned };
  if (behind && !live)
    return { reason: 'not_running', detail: `${up} of ${rollout?.desired} replicas are ready`, ...planned };
  return null;
}

/** Failures that need no waiting, in any phase. */
function immediateFailure(history: ContainerFacts, seen: Observed<'containers'>, live: boolean): Problem | undefined {
  const { rollout } = seen;
  if (rollout?.replacedBy) {
    return { reason: 'rolled_back', detail: `revision ${rollout.revision} was replaced by ${rollout.replacedBy}` };
  }
  // After `live`, it is an autoscaler that has met a quota.
  if (rollout?.cannotCreate && !live) return { reason: 'cannot_create', detail: rollout.cannotCreate };
  for (const one of membersOf(seen)) {
    if (one.state === 'unpullable') return { reason: 'image_pull', detail: describe(one, `cannot pull ${one.image}`) };
    // One that has been up since its last restart has left its crash loop.
    const recovered = history.restartsWhenUp.get(one.id) === one.restarts;
    const worst = one.mostRestarts ?? one.restarts;
    if (worst >= CRASH_LOOP_RESTARTS && !isUp(one) && one.state !== 'unknown' && !recovered) {
      const restarts = Math.max(worst, one.restarts);
      return { reason: 'crash_loop', detail: describe(one, `is in a crash loop after ${restarts} restarts`) };
    }
  }
  return undefined;
}

/** What a container did wrong between two reads, the later of them after `live`. */
function faultAfterLive(before: Container | undefined, now: Container): Problem | undefined {
  const startedAgain = before?.startedAt != null && now.startedAt !== null && now.startedAt !== before.startedAt;
  const restarted = now.restarts > (before?.restarts ?? 0) || now.state === 'restarting' || startedAgain;
  const died = now.state === 'exited' && !isDone(now) && before?.state !== 'exited';
  if (!died && (!restarted || now.state === 'leaving')) return undefined;
  const detail = describe(now, `${died ? 'ended' : 'restarted'} after the release went live`);
  return { reason: now.exit?.oomKilled ? 'oom_killed' : died ? 'exited' : 'restarted', detail };
}

/** The kernel killed one of its processes, such as a worker, and the container went on. */
function oomKillInside(before: Container | undefined, now: Container): Problem | undefined {
  if (!now.exit?.oomKilled || before?.exit?.oomKilled) return undefined;
  if (!isUp(now) && now.state !== 'unhealthy' && now.state !== 'starting') return undefined;
  return { reason: 'oom_killed', detail: `a process in ${now.name} was OOM killed after the release went live` };
}

function watchAfterLive(policy: Policy, history: ContainerFacts, seen: Observed<'containers'>): void {
  const note = (text: string): unknown => history.notes.size < MOST_NOTES && history.notes.add(text);
  // Controllers and autoscalers do that to healthy releases.
  if (seen.rollout?.desired === 0) note('it was scaled to zero replicas');
  if (seen.rollout?.cannotCreate) note(seen.rollout.cannotCreate);
  for (const one of seen.containers) {
    const before = history.known.get(one.id);
    if (one.belongs !== 'release' && before?.belongs !== 'release') continue;
    // A cron-like job that starts again after a clean end has not crashed.
    if (!before || !isDone(before) || !(isUp(one) || isDone(one))) history.failure ??= faultAfterLive(before, one);
    history.failure ??= oomKillInside(before, one);
    if (one.state === 'unknown') note(unknownState(one).detail);
    if (!before && one.state !== 'exited') note(`${one.name} was added`);
    if (before && isUp(before) && (one.state === 'leaving' || isDone(one))) note(`${one.name} was stopped or evicted`);
    if (one.state !== 'unhealthy') {
      if (history.unhealthy.delete(one.id) && isUp(one)) note(`${one.name} was unhealthy for a moment`);
      continue;
    }
    const unhealthy = getOrCreate(history.unhealthy, one.id, () => ({ since: seen.at, reads: 0 }));
    unhealthy.reads += 1;
    if (unhealthy.reads >= UNHEALTHY.reads && seen.at - unhealthy.since >= Math.min(UNHEALTHY.ms, policy.stableForMs)) {
      const what = `turned unhealthy after the release went live, and stayed so for ${duration(seen.at - unhealthy.since)}`;
      history.failure ??= { reason: 'unhealthy', detail: describe(one, what) };
    }
  }
  const present = new Set(seen.containers.map(({ id }) => id));
  for (const gone of history.known.values()) {
    if (!present.has(gone.id) && gone.belongs === 'release' && isUp(gone)) note(`${gone.name} was stopped or evicted`);
  }
}

export const repositoryOf = (image: string): string => image.replace(/@.*/, '').replace(/:[^/]*$/, '');

/** A newcomer with another tag of an image that was live: a deploy or a rollback is still under way. */
function imageChanged(history: ContainerFacts, seen: Observed<'containers'>): boolean {
  const images = new Set([...history.known.values()].filter(isUp).map(({ image }) => image));
  const repositories = new Set([...images].map(repositoryOf));
  return (
    !seen.rollout && membersOf(seen).some(({ image }) => !images.has(image) && repositories.has(repositoryOf(image)))
  );
}

/** Returns whether the containers show that something other than this release is serving. */
export function absorbContainers(policy: Policy, facts: Facts, seen: Observed<'containers'>): boolean {
  const history = getOrCreate(
    facts.containers,
    seen.source,
    (): ContainerFacts => ({
      known: new Map(),
      unhealthy: new Map(),
      healthChecksPerMs: new Map(),
      notes: new Set(),
      restartsWhenUp: new Map(),
      troubledReads: 0,
      wasFine: false,
    }),
  );
  const displaced = otherReleasesOf(seen).length > 0 || imageChanged(history, seen);
  // A read that withdraws `live` is one of start-up.
  const live = liveOf(facts) !== null && !displaced;
  history.failure ??= immediateFailure(history, seen, live);
  if (live) watchAfterLive(policy, history, seen);
  else history.unhealthy.clear();
  history.troubledReads = obstacle(seen, live) ? history.troubledReads + 1 : 0;
  history.wasFine ||= history.troubledReads === 0;
  const { restartsWhenUp } = history;
  history.restartsWhenUp = new Map(
    seen.containers.map((one) => [one.id, isUp(one) ? one.restarts : (restartsWhenUp.get(one.id) ?? -1)]),
  );
  const rates = new Map<string | null, number>();
  for (const { healthChecks } of membersOf(seen)) {
    for (const { path, everyMs } of healthChecks) addTo(rates, path, 1 / everyMs);
  }
  for (const [path, rate] of rates)
    history.healthChecksPerMs.set(path, Math.max(rate, history.healthChecksPerMs.get(path) ?? 0));
  history.known = new Map(seen.containers.map((one) => [one.id, one]));
  return displaced;
}

/** What a reader should know about containers that are no failure. */
export function remarks(seen: Observed<'containers'>): string[] {
  return seen.containers.flatMap((one) => {
    if (one.belongs === 'leftover') return [`${one.name} is a stopped container of an earlier deploy`];
    if (one.belongs === 'other') return [];
    if (isDone(one)) return [describe(one, 'has finished')];
    return [
      ...(one.state === 'running' ? [`${one.name} has no health check: only that it runs was seen`] : []),
      ...(one.state === 'starting' ? [`${one.name} is still starting`] : []),
      ...(isUp(one) && one.restarts === 0 && one.exit?.oomKilled
        ? [`a process in ${one.name} has been OOM killed`]
        : []),
      ...(isUp(one) && one.restarts > 0 ? [describe(one, `has had ${plural(one.restarts, 'restart')}`)] : []),
    ];
  });
}
