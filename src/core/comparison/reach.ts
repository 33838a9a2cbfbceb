// Busy endpoints that nobody reaches any more. Users come and go, so only a longer silence than the baseline had counts.
import { sumOf } from '../numbers.js';
import { countOf } from '../rows.js';
import { type Endpoint, isRoute, requestsIn, type Traffic } from './endpoints.js';
import { emptyBin, type Standing, sumBins } from './limit.js';
import { type Usual, usualOf } from './usual.js';

/** An endpoint is busy with this share of the baseline's good requests, and this many. */
const BUSY = { share: 0.02, requests: 60 };
/** It is missed once it should have had this many requests, and has had at most this share of them. */
const MISSED = { due: 6, share: 0.02 };
/** The run must have had so many times the requests of the endpoint's longest silence in the baseline. */
const TIMES_LONGEST_SILENCE = 2;

interface Silence {
  requests: number;
  ms: number;
}

interface Busy {
  endpoint: Endpoint;
  longest: Silence;
}

/** The runs of stretches without a request to the endpoint, oldest first. The last is the one at the deploy, if only of no length. */
function silencesOf({ stretches }: Traffic, sizes: number[], { places }: Endpoint): Silence[] {
  const reached = [-1, ...new Set(places), stretches.length];
  return reached.slice(1).map((next, index) => {
    const first = (reached[index] ?? 0) + 1;
    const ms = next > first ? (stretches[next - 1]?.until ?? 0) - (stretches[first]?.from ?? 0) : 0;
    return { requests: sumOf(sizes.slice(first, next), (size) => size), ms };
  });
}

const busyKept = new WeakMap<Traffic, Busy[]>();

function busyIn(before: Traffic): Busy[] {
  const known = busyKept.get(before);
  if (known) return known;
  const sizes = before.stretches.map(({ rows }) => countOf(rows));
  const busy = [...before.endpoints.values()].flatMap((endpoint): Busy | [] => {
    if (!isRoute(endpoint.route) || endpoint.good < Math.max(BUSY.requests, BUSY.share * before.good)) return [];
    const silences = silencesOf(before, sizes, endpoint);
    const last = silences.pop();
    const longest = {
      requests: Math.max(...silences.map(({ requests }) => requests)),
      ms: Math.max(...silences.map(({ ms }) => ms)),
    };
    // One that had already fallen silent before the deploy is no news.
    const wasGone = last && last.requests > longest.requests + (MISSED.due * before.good) / endpoint.good;
    return wasGone ? [] : { endpoint, longest };
  });
  busyKept.set(before, busy);
  return busy;
}

const msOf = ({ stretches }: Traffic): number =>
  Math.max(1, (stretches.at(-1)?.until ?? 0) - (stretches[0]?.from ?? 0));

/** In the standing, the `bad` requests are those that did reach the endpoint. */
export function missedEndpoints(before: Traffic, after: Traffic): (Standing & { endpoint: Endpoint; usual: Usual })[] {
  return busyIn(before).flatMap(({ endpoint, longest }) => {
    const now = after.endpoints.get(endpoint.key);
    const usual = usualOf({ requests: before.good, bad: endpoint.good }, 1);
    const due = usual.rate * after.good;
    // A rush on another endpoint lowers this one's share, but not its requests a minute.
    const least = MISSED.share * Math.min(due, (endpoint.good * msOf(after)) / msOf(before));
    const isLong = after.good >= TIMES_LONGEST_SILENCE * longest.requests && msOf(after) >= longest.ms;
    if (due < MISSED.due || !isLong || (now ? requestsIn(now) : 0) > least) return [];
    const bins = after.stretches.map((stretch, place) => ({
      ...emptyBin(stretch),
      requests: countOf(stretch.rows),
      bad: countOf(now?.rows.filter((_, index) => now.places[index] === place) ?? []),
    }));
    const [sample, limit] = [sumBins(bins), { share: MISSED.share * usual.rate, fewest: 0 }];
    return {
      state: 'suspect',
      endpoint,
      usual,
      sample,
      judged: sample,
      bins,
      limit,
      fault: { from: sample.from, until: Infinity },
    };
  });
}
