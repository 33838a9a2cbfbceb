import { isServerError } from '../../core/facts/requests.js';
import type { Sent } from '../../core/observations.js';
import type { Policy } from '../../core/policy.js';
import { quote } from '../../core/words.js';
import { nearest } from '../../kit/nearest.js';
import { agentFor, curl, shown } from '../../kit/net/agents.js';
import { refusal } from '../../kit/net/answers.js';
import { exchange } from '../../kit/net/request.js';
import { pathOf } from '../../kit/own-requests.js';
import { Gap, type Poll, type Report, type Setup, type Source } from '../../kit/source.js';
import { MB } from '../../kit/text-input.js';
import { boundMs, bucketRows, histogramNames, requireBucket, type Signed } from '../../kit/traffic/histogram.js';
import { describeSeries, type Labels } from '../../kit/traffic/labels.js';
import { PathNames, Rows } from '../../kit/traffic/rows.js';
import { COUNTER_NAME, likeliestCounter } from '../../kit/traffic/suggest.js';
import type { MetricsConfig } from './config.js';
import { Counters } from './counters.js';
import { type Page, parsePage, type Sample } from './exposition.js';

const PAGE_LIMIT_BYTES = 64 * MB;
const MOST_TYPOS = 2;
const START_TIME = 'process_start_time_seconds';

interface Followed {
  value: number;
  rows: Signed;
}

function checked(name: string, { value, key }: Sample): number {
  if (Number.isFinite(value) && value >= 0) return value;
  throw new Gap('unreadable', `a series of ${name} is ${value}, which is no count: ${key}`, {
    next: "Mend the app's counter, or choose another.",
  });
}

function suggestCounter(counter: string, text: string, names: Set<string>): string | undefined {
  const isCounter = new RegExp(`^${COUNTER_NAME}$`);
  const likely = [...names].filter((name) => isCounter.test(name));
  const series = [...parsePage(text, likely).samples].flatMap(([name, [first]]): [string, Labels][] =>
    first ? [[name, first.labels]] : [],
  );
  return nearest(counter, names, MOST_TYPOS) ?? likeliestCounter(series);
}

function missingCounter(counter: string, text: string, { names }: Page): Gap {
  const suggestion = suggestCounter(counter, text, names);
  return new Gap(
    'no_match',
    names.size > 0 ? `the page has no ${counter}${suggestion ? `; it has ${suggestion}` : ''}` : 'the page is empty',
    {
      next: `Set traffic.metrics.counter to the app's counter of requests${suggestion ? `, such as ${suggestion}` : ''}. Some apps only show it after their first request.`,
    },
  );
}

function replicaSource(config: MetricsConfig, url: string, id: string, setup: Setup): Source {
  const { counter } = config;
  const { latency, traffic } = setup.config;
  const histograms = latency ? histogramNames(latency.histogram, counter) : [];
  const wanted = [counter, START_TIME, ...histograms.map((name) => `${name}_bucket`)];
  const dispatcher = agentFor(setup, config.ca);
  const counters = new Counters();
  let names: PathNames | undefined;

  function timings(page: Page, { release }: Policy): [string, Followed][] {
    const name = histograms.find((one) => page.samples.get(`${one}_bucket`)?.length);
    if (!name || !latency) return [];
    const buckets = (page.samples.get(`${name}_bucket`) ?? []).map((sample) => ({
      sample,
      bound: boundMs(name, sample.labels.le ?? ''),
    }));
    requireBucket(name, new Set(buckets.map(({ bound }) => bound)), latency.under);
    return buckets.flatMap(({ sample, bound }): [string, Followed][] => {
      const rows = bucketRows(sample.labels, bound, latency.under, traffic.labels, release);
      return rows.length > 0 ? [[`bucket ${sample.key}`, { value: checked(name, sample), rows }]] : [];
    });
  }

  function observe(text: string, { policy }: Poll, began: number): Report {
    const page = parsePage(text, wanted);
    const followed = new Map(timings(page, policy));
    for (const sample of page.samples.get(counter) ?? []) {
      followed.set(sample.key, {
        value: checked(counter, sample),
        rows: [[describeSeries(sample.labels, traffic.labels, policy.release), 1]],
      });
    }
    const started = page.samples.get(START_TIME)?.[0]?.value;
    if (page.names.size === 0) throw missingCounter(counter, text, page);
    const values = new Map([...followed].map(([key, { value }]) => [key, value]));
    // Also when the counter is missing: if it appears later, it is then known to have started from zero.
    const { grown, unsure, ...batch } = counters.advance(
      values,
      started && Number.isFinite(started) ? started * 1000 : null,
      began,
    );
    if (!page.names.has(counter) && !page.names.has(counter.replace(/_(total|count)$/, '')))
      throw missingCounter(counter, text, page);

    names ??= new PathNames(policy);
    const rows = new Rows(names, policy);
    for (const [key, series] of followed) {
      for (const [row, sign] of series.rows)
        if (!unsure || isServerError(row)) rows.add(row, (grown.get(key) ?? 0) * sign);
    }
    const notes = [
      ...(unsure ? [`The counters of ${shown(url)} were reset, or another process answered`] : []),
      ...(traffic.labels.status === false ? ['Statuses were not seen: traffic.labels.status is false'] : []),
    ];
    const batches = [{ ...batch, to: Date.now(), rows: rows.list() }];
    return { kind: 'requests', batches, through: began, filtered: false, ...(notes.length > 0 && { notes }) };
  }

  return {
    id,
    role: 'traffic',
    name: shown(url),
    reproduce: `${curl(config, shown(url))} | grep ${quote(`^${counter}`)}`,
    ownPaths: [pathOf(url)],
    async read(poll) {
      const began = Date.now();
      const sent: Sent[] = [{ path: pathOf(url), status: 0, count: 1 }];
      try {
        const headers = { accept: 'text/plain;version=0.0.4', ...config.headers };
        const answer = await exchange({
          url: new URL(url),
          headers,
          dispatcher,
          signal: poll.signal,
          timeoutMs: setup.requestTimeoutMs,
          limitBytes: PAGE_LIMIT_BYTES,
        });
        sent[0] = { path: pathOf(url), status: answer.status, count: 1 };
        if (answer.status !== 200) throw refusal(answer, 'credentials for the metrics page in traffic.metrics.headers');
        return { ...observe(answer.text, poll, began), sent };
      } catch (error) {
        if (error instanceof Gap) return { ...error.report, sent };
        throw error;
      }
    },
  };
}

export const metricsSources = (config: MetricsConfig, setup: Setup): Source[] =>
  config.urls.map((url, index) => replicaSource(config, url, `metrics:${index}`, setup));
