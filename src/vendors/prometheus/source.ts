import { MINUTE_MS, sumOf } from '../../core/numbers.js';
import { list } from '../../core/words.js';
import { Gap, type Poll, type Setup, type Source } from '../../kit/source.js';
import { boundMs, bucketRows, histogramNames, requireBucket, type Signed } from '../../kit/traffic/histogram.js';
import { describeSeries } from '../../kit/traffic/labels.js';
import { PathNames } from '../../kit/traffic/rows.js';
import { PrometheusApi, type RawSeries } from './api.js';
import type { PrometheusConfig } from './config.js';
import { Counting } from './counting.js';
import { CHECK_SELECTOR, noSeries } from './no-series.js';
import { oneOf, printSelector, type Selector, surelyFits } from './selector.js';
import { LOOKBACK_MS, START_TIME, Targets, targetId } from './targets.js';

/** A long stretch is read in slices of about this many samples: 1% of Prometheus's own limit for a query. */
const SLICE_SAMPLES = 500_000;
const SLICE_MS = { first: MINUTE_MS, least: 1000, most: 10 * MINUTE_MS };
const SCRAPE_PATH = '/metrics';

export function prometheusSource(config: PrometheusConfig, setup: Setup): Source {
  const api = new PrometheusApi(config, setup);
  const { selector } = config;
  const { latency, traffic } = setup.config;
  const targets = new Targets();
  const jobs = new Set<string>();
  let counting: Counting | undefined;
  let buckets: Selector | undefined;
  let cursor = 0;
  let sliceMs = SLICE_MS.first;
  let sliceCeilingMs = SLICE_MS.most;
  let scrapes = 0;

  const aboutTargets = (...names: string[]): Selector => ({
    name: '',
    matchers: [oneOf('__name__', names), oneOf('job', jobs)],
  });

  async function findBuckets(now: number, { signal }: Poll): Promise<Selector | undefined> {
    if (!latency) return undefined;
    const names = histogramNames(latency.histogram, selector.name);
    const any = printSelector({
      name: '',
      matchers: [
        oneOf(
          '__name__',
          names.map((name) => `${name}_bucket`),
        ),
        ...selector.matchers,
      ],
    });
    const found = await api.instant(`count by (__name__, le) (${any})`, now, signal);
    const name = names.find((one) => found.some(({ labels }) => labels.__name__ === `${one}_bucket`));
    if (!name) return undefined;
    const bounds = found.flatMap(({ labels }) => (labels.__name__ === `${name}_bucket` ? (labels.le ?? []) : []));
    requireBucket(name, new Set(bounds.map((le) => boundMs(name, le))), latency.under);
    const wanted = bounds.filter((le) => [latency.under, Infinity].includes(boundMs(name, le)));
    return { name: `${name}_bucket`, matchers: [...selector.matchers, oneOf('le', wanted)] };
  }

  function rowsOf({ labels }: RawSeries, release: string): Signed {
    const name = labels.__name__ ?? '';
    if (!latency || name !== buckets?.name) return [[describeSeries(labels, traffic.labels, release), 1]];
    return bucketRows(
      labels,
      boundMs(name.replace(/_bucket$/, ''), labels.le ?? ''),
      latency.under,
      traffic.labels,
      release,
    );
  }

  /** Returns how many samples there were. */
  async function readSlice(into: Counting, from: number, until: number, poll: Poll): Promise<number> {
    const read = (wanted: Selector, start = from): Promise<RawSeries[]> => api.range(wanted, start, until, poll.signal);
    const series = (await Promise.all([read(selector), buckets ? read(buckets) : []]))
      .flat()
      .filter(({ samples }) => samples.length > 0);
    const strangers = series.some(({ labels }) => !targets.has(targetId(labels)));
    for (const { labels } of series) {
      targets.of(labels);
      if (labels.job) jobs.add(labels.job);
    }
    // Read after the counters, so that every sample of theirs has its start time. A new target needs its past too.
    for (const one of jobs.size > 0
      ? await read(aboutTargets('up', START_TIME), strangers ? from - LOOKBACK_MS : from)
      : []) {
      const news = targets.get(targetId(one.labels))?.learn(one) ?? [];
      scrapes += news.filter((at) => at >= poll.policy.startedAt).length;
    }
    for (const one of series) targets.of(one.labels).learnPushed(one);
    for (const one of series) {
      const target = targets.of(one.labels);
      into.add(one, target, rowsOf(one, poll.policy.release), poll);
      target.countedAt = Math.max(target.countedAt, one.samples.at(-1)?.[0] ?? 0);
    }
    for (const target of targets.values()) target.forget(from - LOOKBACK_MS);
    return sumOf(series, ({ samples }) => samples.length);
  }

  async function catchUp(into: Counting, now: number, poll: Poll): Promise<void> {
    for (let from = cursor; from < now; ) {
      const until = Math.min(now, from + sliceMs);
      try {
        const samples = await readSlice(into, from, until, poll);
        // An empty slice says nothing about the next one, so the length only doubles.
        if (until < now)
          sliceMs = Math.ceil(Math.min(sliceCeilingMs, sliceMs * Math.min(2, SLICE_SAMPLES / (samples + 1))));
        if (until < now) cursor = until;
        from = until;
      } catch (error) {
        if (!(error instanceof Gap) || error.report.reason !== 'too_large' || until - from <= SLICE_MS.least)
          throw error;
        sliceMs = sliceCeilingMs = Math.max(SLICE_MS.least, Math.floor((until - from) / 4));
      }
    }
  }

  return {
    id: 'prometheus',
    role: 'traffic',
    name: `Prometheus ${printSelector(selector).replace('{}', '')}`,
    reproduce: api.reproduce(`${printSelector(selector)}[1m]`),
    ownPaths: [SCRAPE_PATH],
    async read(poll) {
      const { windowStart } = poll.view;
      if (windowStart === null) return null;
      const now = Date.now();
      cursor ||= windowStart - LOOKBACK_MS;
      counting ??= new Counting(new PathNames(poll.policy), windowStart);
      buckets ??= await findBuckets(now, poll);
      // A target with no series now has shown that by the `up` sample that was read before them.
      const scrapedAt = new Map([...targets].map(([id, { last }]) => [id, last?.up ? last.at : 0]));
      await catchUp(counting, now, poll);

      const present = jobs.size > 0 ? await api.instant(printSelector(aboutTargets('up')), now, poll.signal) : [];
      const ours = present.filter(
        ({ labels }) => targets.has(targetId(labels)) || surelyFits(selector.matchers, labels),
      );
      const down = new Set(ours.filter(({ samples }) => samples[0]?.[1] !== 1).map(({ labels }) => targetId(labels)));
      const listed = new Set(ours.map(({ labels }) => targetId(labels)));
      // The times are those of real samples: `up` can read 1 for minutes after its target has gone.
      const reached = [...targets]
        .filter(([id, { last, countedAt }]) => !down.has(id) && (last ? listed.has(id) : countedAt > now - LOOKBACK_MS))
        .map(([id, { countedAt }]) => Math.max(countedAt, scrapedAt.get(id) ?? 0));
      const through = reached.reduce((least, at) => Math.min(least, at), now);
      cursor = Math.max(cursor, reached.length > 0 ? through : now - MINUTE_MS, now - LOOKBACK_MS);

      // A target that is down must not hide the 5xx answers of the others.
      const seen = { batches: counting.take(), sent: [{ path: SCRAPE_PATH, status: 200, count: scrapes }] };
      scrapes = 0;
      if (down.size > 0) {
        throw new Gap('unreachable', `Prometheus cannot scrape ${list([...down])}, so its 5xx answers would not show`, {
          next: "Mend the target or remove it; Prometheus's /targets page says what is wrong.",
          ...seen,
        });
      }
      if (reached.length === 0) {
        if (targets.size === 0) throw await noSeries(api, selector, now, poll.signal);
        throw new Gap('stale', 'none of its targets is being scraped any more', { next: CHECK_SELECTOR, ...seen });
      }
      const gone = [...targets].filter(
        ([id, { last }]) => last && last.at > (poll.view.live ?? Infinity) && !listed.has(id),
      );
      const notes = gone.map(([id]) => `The target ${id} went away: what it served after its last scrape was not seen`);
      return { kind: 'requests', ...seen, through, filtered: false, notes: notes.slice(0, 5) };
    },
  };
}
