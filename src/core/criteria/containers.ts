import { isUp, membersOf, obstacle, type Problem, remarks } from '../facts/containers.js';
import { type SourceInfo, sourcesOf } from '../policy.js';
import type { Reason } from '../reasons.js';
import { plural } from '../words.js';
import { awaitsLastLook, type Case, conclude, type Finding, type Shortfall, unread } from './finding.js';

const MOST_LISTED = 20;
const ADVICE: Partial<Record<Reason, string>> = {
  no_match: 'Check the name or label in `containers`, and that this is the right host.',
  wrong_release: 'The deploy has not replaced every container. Finish it, or roll back.',
  paused: 'Resume the rollout, or roll it back.',
  rolled_back: 'This release is no longer the one being rolled out. Find out who or what replaced it.',
  image_pull: "Check the image's name and tag, and the registry credentials. Then deploy again, or roll back.",
  cannot_create: 'Mend what the message names, or roll back.',
  oom_killed: 'Roll back, then raise the memory limit or find what uses more memory in this release.',
  not_running: 'Find out why the replicas are not running, or roll back.',
};

function shortfall(trial: Case, source: SourceInfo): Shortfall | null | false {
  const { facts, timedOut } = trial;
  const of = ({ reason, detail }: Problem, condemns: boolean): Shortfall => ({
    status: condemns ? 'fail' : 'unproven',
    reason,
    summary: `${source.name}: ${detail}`,
    next: ADVICE[reason] ?? "Roll back, and read the container's logs.",
    reproduce: source.reproduce,
    waiting: detail,
  });
  const failure = facts.fleets.get(source.id)?.failure;
  if (failure) return of(failure, true);
  const last = facts.reads.get(source.id)?.last;
  if (last?.kind !== 'containers') return unread(trial, source);
  const problem = obstacle(last, facts.live !== null);
  if (!problem) return awaitsLastLook(trial, source);
  // A selector that never matched is more likely a typo than a release to roll back.
  return of(problem, timedOut && (problem.reason !== 'no_match' || facts.live !== null));
}

export function judgeContainers(trial: Case): Finding {
  const { policy, facts } = trial;
  const sources = sourcesOf(policy, 'containers');
  if (sources.length === 0) {
    const summary = 'the config names no containers';
    return { id: 'containers', status: 'skipped', required: false, enforced: true, summary, evidence: {} };
  }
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
        ...sources.flatMap(({ id }) => [...(facts.fleets.get(id)?.notes ?? [])]),
        ...reads.flatMap(remarks),
      ].slice(0, MOST_LISTED),
    },
  );
}
