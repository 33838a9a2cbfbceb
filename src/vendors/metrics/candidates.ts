// The counters of requests or jobs that a page has.
import { list } from '../../core/words.js';
import { nearest } from '../../kit/nearest.js';
import { refusal } from '../../kit/net/answers.js';
import { Gap, type Setup } from '../../kit/source.js';
import {
  COUNTER_NAME,
  JOB_COUNTER_NAME,
  type JobCounter,
  jobCounters,
  likelyCounters,
} from '../../kit/traffic/counter-names.js';
import { KNOWN_COUNTERS } from '../../kit/traffic/exporters.js';
import type { Series } from '../../kit/traffic/labels.js';
import type { MetricsConfig } from './config.js';
import { parsePage } from './exposition.js';
import { fetcherFor } from './page.js';

const MOST_TYPOS = 2;
const SERIES_TO_LOOK_AT = 20;

/** Likeliest first. A known counter that has no series yet comes last. */
function countersOn(text: string): string[] {
  const { names } = parsePage(text, []);
  const isCounter = new RegExp(`^(?:${COUNTER_NAME})$`);
  const { samples } = parsePage(
    text,
    [...names].filter((name) => isCounter.test(name)),
  );
  const series = [...samples].flatMap(([name, all]) =>
    all.list(SERIES_TO_LOOK_AT).map(({ labels }) => ({ name, labels })),
  );
  const empty = KNOWN_COUNTERS.filter((name) => isDeclared(names, name) && !samples.get(name)?.length);
  return [...likelyCounters(series), ...empty];
}

function jobCountersOn(text: string): JobCounter[] {
  const names = [...parsePage(text, []).names].filter((name) => JOB_COUNTER_NAME.test(name));
  const series = [...parsePage(text, names).samples].flatMap(([name, all]): Series[] =>
    all.list(SERIES_TO_LOOK_AT).map(({ labels }) => ({ name, labels })),
  );
  return jobCounters(series);
}

/** A `# TYPE` line may name a counter without its ending. */
export const isDeclared = (names: Set<string>, counter: string): boolean =>
  names.has(counter) || names.has(counter.replace(/_(total|count)$/, ''));

export function missingCounter(counter: string, text: string, names: Set<string>): Gap {
  const found = [
    ...new Set(
      [nearest(counter, names, MOST_TYPOS) ?? [], countersOn(text), jobCountersOn(text).map(({ name }) => name)].flat(),
    ),
  ];
  const detail = `the page has no ${counter}${found.length > 0 ? `; it has ${list(found)}` : ''}`;
  return new Gap('no_match', names.size > 0 ? detail : 'the page is empty', {
    next: `Set traffic.metrics.counter to the app's counter of requests${found[0] ? `, such as ${found[0]}` : ''}. Some apps only show it after their first request.`,
  });
}

async function firstPage(config: MetricsConfig, setup: Setup): Promise<string> {
  const answer = await fetcherFor(config, setup)(config.urls[0] ?? '', setup.shared.signal);
  if (answer.status !== 200) throw refusal(answer, 'traffic.metrics.headers');
  return answer.text;
}

export async function jobCounterAt(config: MetricsConfig, setup: Setup): Promise<JobCounter> {
  const [counter] = jobCountersOn(await firstPage(config, setup));
  if (counter) return counter;
  throw new Gap('no_match', 'the page has no counter of jobs with a label such as `result`, or none yet');
}

export async function counterAt(config: MetricsConfig, setup: Setup): Promise<string> {
  const [counter] = countersOn(await firstPage(config, setup));
  if (counter) return counter;
  throw new Gap('no_match', 'the page has no counter of requests with statuses, or none yet');
}
