// A stored run as a story: what changed, and when.

import type { ProofDocument } from '../core/document.js';
import { evidenceOf } from '../core/evidence.js';
import { absorb } from '../core/facts/absorb.js';
import { obstacle } from '../core/facts/containers.js';
import { errorsInWindow } from '../core/facts/errors.js';
import { droppedEvents } from '../core/facts/losses.js';
import { answerOf } from '../core/facts/probes.js';
import { servedSoFar } from '../core/facts/served.js';
import { type Facts, liveOf, noFacts, observationEndOf } from '../core/facts/state.js';
import { sightings } from '../core/facts/tracker.js';
import type { Observation } from '../core/observations.js';
import type { Policy } from '../core/policy.js';
import { describeTag, isSuspect } from '../core/releases.js';
import { duration, iso, list, number, plural } from '../core/words.js';
import type { StoredObservations } from '../store/observation-log.js';

export type Lane = 'probes' | 'containers' | 'traffic' | 'tag' | 'canary' | 'errors' | 'run';
export type Tone = 'good' | 'bad' | 'gap';

export interface Moment {
  at: number;
  lane: Lane;
  /** What changed: a source, or a fact of the run. */
  key: string;
  tone: Tone;
  text: string;
  /** The text without the source's name. */
  brief: string;
}

export interface Timeline {
  start: number;
  end: number;
  live: number | null;
  minRequests: number;
  /** Each change of state. A lane stays in a moment's tone until its next one. */
  moments: Moment[];
  /** The count of real requests at each change. */
  traffic: [at: number, requests: number][];
}

type State = [key: string, lane: Lane, tone: Tone, text: string];

const LANES: Record<string, Lane> = {
  probe: 'probes',
  containers: 'containers',
  traffic: 'traffic',
  baseline: 'traffic',
  canary: 'canary',
  check: 'run',
};

/** What one observation says of its own source. */
function ownStates(policy: Policy, facts: Facts, seen: Observation): State[] {
  const { name = '', role = '' } = policy.sources.find(({ id }) => id === seen.source) ?? {};
  const state = (tone: Tone, text: string): State[] => [[seen.source, LANES[role] ?? 'errors', tone, text]];
  switch (seen.kind) {
    case 'gap':
      return state('gap', `${name}: ${seen.detail}`);
    case 'probe': {
      const answer = answerOf(facts, seen);
      return state(
        answer === 'expected' ? 'good' : ['wrong', 'other_release'].includes(answer) ? 'bad' : 'gap',
        `${name} ${answer === 'cached' ? 'was answered by a cache' : seen.detail}`,
      );
    }
    case 'containers': {
      const current = seen.containers.filter(({ belongs }) => belongs !== 'leftover');
      const words = current.map(
        (one) =>
          `${one.name} ${one.belongs === 'other' ? `runs ${one.image}` : `is ${one.state}`}${one.restarts > 0 ? ` (${plural(one.restarts, 'restart')})` : ''}`,
      );
      const failure = facts.containers.get(seen.source)?.failure;
      const troubled = current.some((one) => ['unhealthy', 'restarting'].includes(one.state));
      return state(
        failure || troubled ? 'bad' : obstacle(seen, liveOf(facts) !== null) ? 'gap' : 'good',
        failure?.detail ?? (list(words) || `${name}: no container`),
      );
    }
    case 'canary':
      return state(
        seen.state === 'returned' ? 'good' : seen.state === 'refused' ? 'bad' : 'gap',
        `the test event ${{ sent: 'was sent', returned: 'came back', refused: 'was refused', unavailable: 'was not sent' }[seen.state]}`,
      );
    case 'check':
      return state(
        seen.result === 'pass' ? 'good' : seen.result === 'fail' ? 'bad' : 'gap',
        `check ${name}: ${seen.detail}`,
      );
    case 'sent':
      return [];
    case 'pause':
      return [['pause', 'run', 'gap', `prodproof stood still for ${duration(seen.at - seen.began)}`]];
    case 'interrupt':
      return [['interrupt', 'run', 'gap', `the run was stopped (${seen.detail})`]];
    default:
      return facts.reads.get(seen.source)?.gaps ? state('good', `${name} can be read`) : [];
  }
}

function runStates(policy: Policy, facts: Facts): (State | false)[] {
  const { serverErrors } = servedSoFar(policy, facts);
  const suspects =
    facts.tracker.errors?.last.tags.filter(
      (tag) => isSuspect(policy, tag) && (tag.lastErrorAt ?? 0) > (liveOf(facts) ?? Infinity),
    ) ?? [];
  const events = errorsInWindow(policy, facts).total;
  const lost = facts.window ? droppedEvents(policy, facts, 'lost') : [];
  const [live, end] = [liveOf(facts), observationEndOf(facts)];
  const late = end ? serverErrors - end.served.serverErrors : 0;
  return [
    live !== null && ['live', 'run', 'good', `live since ${iso(live)}`],
    facts.tracker.sightedAt !== null && [
      'tag',
      'tag',
      'good',
      `${policy.release} is on the app's ${sightings(policy, facts)[0]}s`,
    ],
    end !== null && ['enough', 'traffic', 'good', `${number(end.served.good)} real requests are in; settling`],
    suspects.length > 0 && ['misfiled', 'errors', 'gap', `errors under ${list(suspects.map(describeTag))}`],
    events > 0 && ['events', 'errors', 'bad', plural(events, 'error event')],
    serverErrors > 0 && [
      '5xx',
      'errors',
      'bad',
      `${plural(serverErrors, 'failure')}${late > 0 ? `, ${number(late)} while settling` : ''}`,
    ],
    lost.length > 0 && ['lost', 'errors', 'gap', `errors were lost: ${list(lost.map(({ why }) => why))}`],
    facts.phase.name === 'closing' && ['closing', 'run', 'good', 'the tracker was read after settling'],
  ];
}

function briefOf(policy: Policy, key: string, text: string): string {
  const name = policy.sources.find(({ id }) => id === key)?.name ?? policy.release;
  return text.startsWith(name) ? text.slice(name.length).replace(/^:? /, '') : text;
}

export function timelineOf({ policy, observations, endedAt }: StoredObservations): Timeline {
  const facts = noFacts();
  const timeline: Timeline = {
    start: policy.startedAt,
    end: endedAt,
    live: null,
    minRequests: policy.traffic.minRequests,
    moments: [],
    traffic: [[policy.startedAt, 0]],
  };
  const shown = new Map<string, string>();
  for (const seen of observations) {
    absorb(policy, facts, seen);
    for (const state of [...ownStates(policy, facts, seen), ...runStates(policy, facts)]) {
      if (!state) continue;
      const [key, lane, tone, text] = state;
      // A gap's text can change with every read, as a countdown does.
      const gist = seen.kind === 'gap' && key === seen.source ? seen.reason : tone + text;
      if (shown.get(key) !== gist)
        timeline.moments.push({ at: seen.at, lane, key, tone, text, brief: briefOf(policy, key, text) });
      shown.set(key, gist);
    }
    const { good } = servedSoFar(policy, facts);
    if (good !== timeline.traffic.at(-1)?.[1]) timeline.traffic.push([seen.at, good]);
  }
  return { ...timeline, live: liveOf(facts) };
}

/** Brings a timeline into line with its record, so that a page does not give two figures or two verdicts for one thing. */
export function asRecorded(timeline: Timeline, document: ProofDocument): Timeline {
  const statusOf = (id: string): string | undefined => document.criteria.find((one) => one.id === id)?.status;
  const errors: Tone = statusOf('errors') === 'pass' ? 'good' : statusOf('errors') === 'fail' ? 'bad' : 'gap';
  const toneOf = ({ key, tone }: Moment): Tone => {
    if (key === 'events' || key === '5xx') return errors;
    // In a verified run, what was wrong before `live` was only a wait.
    return tone === 'bad' && document.outcome === 'verified' ? 'gap' : tone;
  };
  const moments = timeline.moments.map((moment) => ({ ...moment, tone: toneOf(moment) }));
  const counted = statusOf('traffic') === 'pass' ? evidenceOf(document, 'traffic')?.requests : undefined;
  if (counted === undefined) return { ...timeline, moments };
  // The record leaves out the requests that came while it settled.
  const traffic: Timeline['traffic'] = timeline.traffic.map(([at, count]) => [at, Math.min(count, counted)]);
  return { ...timeline, moments, traffic: [...traffic, [timeline.end, counted]] };
}
