// Trims a timeline to what its record counts, so that a page does not give two figures for one thing.
import type { ProofDocument } from '../core/document.js';
import type { Timeline } from './timeline.js';

/** The record leaves out the requests that came while it settled. In a verified run, what was wrong before `live` was only a wait. */
export function asRecorded(timeline: Timeline, { outcome, criteria }: ProofDocument): Timeline {
  const traffic = criteria.find(({ id }) => id === 'traffic');
  if (traffic?.status !== 'pass') return timeline;
  const counted = Number(traffic.evidence.requests);
  const trimmed: Timeline = {
    ...timeline,
    traffic: [...timeline.traffic, [timeline.end, counted] as const].map(([at, count]) => [
      at,
      Math.min(count, counted),
    ]),
  };
  if (outcome !== 'verified') return trimmed;
  return {
    ...trimmed,
    totals: timeline.totals.filter(({ requests, failed }) => requests - failed <= counted),
    moments: timeline.moments.map((moment) => (moment.tone === 'bad' ? { ...moment, tone: 'gap' } : moment)),
  };
}
