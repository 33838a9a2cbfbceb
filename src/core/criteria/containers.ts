import { isUp, membersOf, obstacle, remarks } from '../facts/containers.js';
import { liveOf, type Problem } from '../facts/state.js';
import { type SourceInfo, sourcesOf } from '../policy.js';
import type { Reason } from '../reasons.js';
import { plural } from '../words.js';
import {
  awaitsLastLook,
  type Case,
  conclude,
  type Finding,
  isStillSoAtTimeout,
  type Shortfall,
  skipped,
  unlessNotDeployed,
  unread,
} from './finding.js';

const MOST_LISTED = 20;
const ADVICE: Partial<Record<Reason, string>> = {
  no_match: 'Check the name or label in `containers`, and that this is the right host.',
  wrong_release: 'The deploy has not replaced every container. Finish it, or roll back.',
  paused: 'Resume the rollout, or roll it back.',
  rolled_back: 'This release is no longer the one being rolled out. Find out who or what replaced it.',
  image_pull: "Check the image's name and tag, and the registry credentials. Then deploy again, or roll back.",
  cannot_create: 'Fix what the message names, or roll back.',
  oom_killed: 'Roll back, then raise the memory limit or find what uses more memory in this release.',
  not_running: 'Find out why the replicas are not running, or roll back.',
};

const SCALED_TO_ZERO =
  'If a controller serves the release from another workload, name that one in `containers`. If it scales on demand, run again under traffic.';

function shortfall(trial: Case, source: SourceInfo): Shortfall | null | false {
  const { facts } = trial;
  const of = ({ reason, detail }: Problem, condemns: boolean): Shortfall => ({
    status: condemns ? 'fail' : 'unproven',
    reason,
    summary: `${source.name}: ${detail}`,
    next: ADVICE[reason] ?? "Roll back, and read the container's logs.",
    reproduce: source.reproduce,
    waiting: detail,
  });
  const { failure, troubledReads = 0, wasFine } = facts.containers.get(source.id) ?? {};
  const live = liveOf(facts) !== null;
  if (failure) return of(failure, true);
  const last = facts.reads.get(source.id)?.last;
  if (last?.kind !== 'containers') return unread(trial, source);
  const problem = obstacle(last, live);
  if (!problem) return awaitsLastLook(trial, source);
  const isAtZero = last.rollout?.desired === 0;
  const excuse = isAtZero ? SCALED_TO_ZERO : problem.excuse;
  if (excuse) return { ...of(problem, false), next: excuse };
  // A selector that never matched is more likely a typo than a release to roll back.
  const isTypo = problem.reason === 'no_match' && !live;
  // After `live`, an unhealthy container fails the release only once it has stayed so.
  const isBlip = (live && problem.reason === 'unhealthy') || (wasFine && troubledReads < 2);
  const excused = isTypo || isBlip;
  const found = of(problem, isStillSoAtTimeout(trial, source) && !excused);
  if (found.status === 'fail' || isTypo) return unlessNotDeployed(trial, found);
  return { ...found, next: 'It has not been seen to stay so. Look at the container, then run again.' };
}

export function judgeContainers(trial: Case): Finding {
  const { policy, facts } = trial;
  const sources = sourcesOf(policy, 'containers');
  if (sources.length === 0) return skipped('containers', 'the config names no containers', {});
  const reads = sources.map(({ id }) => facts.reads.get(id)?.good).filter((seen) => seen?.kind === 'containers');
  const members = reads.flatMap(membersOf);
  const up = members.filter(isUp);
  const unchecked = up.filter(({ state }) => state === 'running').length;
  const health = unchecked > 0 ? `running (${unchecked} with no health check)` : 'healthy';
  const containers = [...members.filter((one) => !isUp(one)), ...up].slice(0, MOST_LISTED).map((one) => ({
    name: one.name,
    image: one.image,
    state: one.state,
    health_check: one.state !== 'running',
    restarts: one.restarts,
    exit_code: one.exit?.code,
  }));
  const revisions = reads.flatMap(({ rollout }) => rollout?.revision ?? []);
  return conclude(
    'containers',
    sources.map((one) => shortfall(trial, one)),
    {
      summary: `${plural(up.length, 'container')} ${health}, with no restart since going live`,
      evidence: { matched: members.length, up: up.length, ...(revisions.length > 0 && { revisions }), containers },
      notes: [
        ...sources.flatMap(({ id }) => [...(facts.containers.get(id)?.notes ?? [])]),
        ...reads.flatMap(remarks),
      ].slice(0, MOST_LISTED),
    },
  );
}
