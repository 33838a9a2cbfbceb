import { getOrCreate, MINUTE_MS, sumOf } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { list } from '../../core/words.js';
import { Gap, type Poll, type Setup, type Source } from '../../kit/source.js';
import type { Signed } from '../../kit/traffic/histogram.js';
import { Pacer, SERIES_PER_STEP, type Steps } from '../../kit/traffic/pacer.js';
import { PathNames } from '../../kit/traffic/rows.js';
import { type Recognised, SeriesReader } from '../../kit/traffic/series-reader.js';
import { START_TIME } from '../../kit/traffic/start-time.js';
import { PrometheusApi, type RawSeries } from './api.js';
import { CHECK_SELECTOR, noSeries } from './candidates.js';
import type { PrometheusConfig } from './config.js';
import { Counting } from './counting.js';
import { equal, oneOf, printSelector, type Selector, surelyFits } from './selector.js';
import { LOOKBACK_MS, type Target, Targets, targetId } from './targets.js';
import { findTimings, type Timings } from './timings.js';

/** A long stretch is read in slices of about this many samples: 1% of Prometheus's own limit for a query. */
const SLICE_SAMPLES = 500_000;
const SLICE_MS = { first: MINUTE_MS, least: 1000, most: 10 * MINUTE_MS };
/** VictoriaMetrics answers an instant query as of 30 s ago, and so without a newer target. Raw samples are not held back. */
const INSTANT_LAG_MS = 40_000;
/** The search for other counters takes many queries. */
const ADVICE_KEPT_MS = 30_000;
const SCRAPE_PATH = '/metrics';

interface Tally {
  reader: SeriesReader;
  counting: Counting;
}

export function prometheusSource(config: PrometheusConfig, setup: Setup): Source {
  const api = new PrometheusApi(config, setup);
  const { selector } = config;
  const { latency, traffic } = setup.config;
  const targets = new Targets();
  const jobs = new Set<string>();
  let tally: Tally | undefined;
  let timings: Timings | undefined;
  let cursor = 0;
  let sliceMs = SLICE_MS.first;
  let sliceCeilingMs = SLICE_MS.most;
  let scrapes = 0;

  // One query for each name, since Google's managed Prometheus refuses a pattern for `__name__`.
  const aboutTargets = (name: string): Selector => ({ name, matchers: [oneOf('job', jobs)] });

  function* count(into: Tally, counters: RawSeries[], buckets: RawSeries[], poll: Poll): Steps<void> {
    const { counting, reader } = into;
    const byTarget = new Map<Target, RawSeries[]>();
    for (const one of counters) getOrCreate(byTarget, targets.of(one.labels), () => []).push(one);
    for (const [target, series] of byTarget) target.learnTotals(series);
    const all = [...counters, ...buckets];
    for (const one of all) targets.of(one.labels).learnPushed(one);
    const recognised: [RawSeries, Recognised][] = [];
    for (const [index, one] of all.entries()) {
      const labels = targets.of(one.labels).withoutOwnPaths(one.labels);
      const hasRequests = index < counters.length && one.samples.some(([, value]) => value > 0);
      recognised.push([one, reader.recognise({ name: labels.__name__ ?? selector.name, labels }, hasRequests)]);
      if ((index + 1) % SERIES_PER_STEP === 0) yield;
    }
    for (const [index, [one, series]] of recognised.entries()) {
      const target = targets.of(one.labels);
      const rowsOf = (more: number): Signed => {
        if (index >= counters.length && timings) return timings.rowsOf(reader, series);
        const row = reader.rowOf(series, more);
        return row ? [[row, 1]] : [];
      };
      counting.add(one, target, { rowsOf, isProxy: series.exporter.isProxy ?? false }, poll);
      target.countedAt = Math.max(target.countedAt, one.samples.at(-1)?.[0] ?? 0);
      if ((index + 1) % (SERIES_PER_STEP / 8) === 0) yield;
    }
  }

  /** Returns how many samples there were. */
  async function readSlice(into: Tally, from: number, until: number, poll: Poll): Promise<number> {
    const read = async (wanted: Selector, start = from): Promise<RawSeries[]> =>
      (await api.range(wanted, start, until, poll.signal)).filter(({ samples }) => samples.length > 0);
    const [counters, timed] = await Promise.all([read(selector), timings ? read(timings.selector) : []]);
    const buckets = timings?.bucketsOf(timed) ?? [];
    const series = [...counters, ...buckets];
    const hasNewTargets = series.some(({ labels }) => !targets.has(targetId(labels)));
    for (const { labels } of series) {
      targets.of(labels);
      if (labels.job) jobs.add(labels.job);
    }
    // Read after the counters, so that every sample of theirs has its start time. A new target needs its past too.
    const names = jobs.size > 0 ? ['up', START_TIME] : [];
    const about = await Promise.all(
      names.map((name) => read(aboutTargets(name), hasNewTargets ? from - LOOKBACK_MS : from)),
    );
    for (const one of about.flat()) {
      const news = targets.get(targetId(one.labels))?.learn(one) ?? [];
      scrapes += news.filter((at) => at >= poll.policy.startedAt).length;
    }
    await Pacer.of(setup.shared).run(count(into, counters, buckets, poll), poll.signal);
    for (const target of targets.values()) target.forget(from - LOOKBACK_MS);
    return sumOf(series, ({ samples }) => samples.length);
  }

  async function adviceAt(now: number): Promise<Gap> {
    const { shared } = setup;
    const key = `no series ${config.url} ${config.tenant} ${printSelector(selector)}`;
    return (await shared.recent(key, now - ADVICE_KEPT_MS, () => noSeries(api, selector, shared.signal))).value;
  }

  function newTally(policy: Policy, windowStart: number): Tally {
    const reader = new SeriesReader(traffic, policy, {
      labels: selector.matchers.map(({ label }) => label),
      advise(label, value) {
        const narrowed = printSelector({ ...selector, matchers: [...selector.matchers, equal(label, value)] });
        return `Set traffic.prometheus.selector to this service's series, such as ${narrowed}.`;
      },
    });
    return { reader, counting: new Counting(new PathNames(policy), windowStart) };
  }

  async function catchUp(into: Tally, now: number, poll: Poll): Promise<void> {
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
      tally ??= newTally(poll.policy, windowStart);
      const { counting, reader } = tally;
      if (latency) timings ??= await findTimings(api, selector, latency, poll.signal);
      // A target with no series now has shown that by the `up` sample that was read before them.
      const scrapedAt = new Map([...targets].map(([id, { last }]) => [id, last?.up ? last.at : 0]));
      await catchUp(tally, now, poll);

      const present = jobs.size > 0 ? await api.instant(printSelector(aboutTargets('up')), now, poll.signal) : [];
      const ours = present.filter(
        ({ labels }) => targets.has(targetId(labels)) || surelyFits(selector.matchers, labels),
      );
      const down = new Set(ours.filter(({ samples }) => samples[0]?.[1] !== 1).map(({ labels }) => targetId(labels)));
      const listed = new Set(ours.map(({ labels }) => targetId(labels)));
      for (const [id, { firstAt, last }] of targets) if (last?.up && firstAt >= now - INSTANT_LAG_MS) listed.add(id);
      // The times are those of real samples: `up` can read 1 for minutes after its target has gone.
      const reached = [...targets]
        .filter(([id, { last, countedAt }]) => !down.has(id) && (last ? listed.has(id) : countedAt > now - LOOKBACK_MS))
        .map(([id, { countedAt }]) => Math.max(countedAt, scrapedAt.get(id) ?? 0));
      const through = reached.reduce((least, at) => Math.min(least, at), now);
      cursor = Math.max(cursor, reached.length > 0 ? through : now - MINUTE_MS, now - LOOKBACK_MS);

      // A target that is down must not hide the 5xx answers of the others.
      const sent = reader.exporter?.scrapedApart ? [] : [{ path: SCRAPE_PATH, status: 200, count: scrapes }];
      const seen = { batches: counting.take(), sent };
      scrapes = 0;
      const [scopeGap, resultGap] = [reader.scopeGap(), reader.resultGap()];
      if (scopeGap) throw scopeGap;
      if (resultGap) return { ...resultGap.report, ...seen };
      if (down.size > 0) {
        throw new Gap('unreachable', `Prometheus cannot scrape ${list([...down])}, so its 5xx answers would not show`, {
          next: "Mend the target or remove it; Prometheus's /targets page says what is wrong.",
          ...seen,
        });
      }
      if (reached.length === 0) {
        if (targets.size === 0) throw await adviceAt(now);
        throw new Gap('stale', 'none of its targets is being scraped any more', { next: CHECK_SELECTOR, ...seen });
      }
      const gone = [...targets].filter(
        ([id, { last }]) => last && last.at > (poll.view.live ?? Infinity) && !listed.has(id),
      );
      const notes = gone.map(([id]) => `The target ${id} went away: what it served after its last scrape was not seen`);
      const about = { format: reader.exporter?.name, notes: [...notes.slice(0, 5), ...reader.notes()] };
      return { kind: 'requests', ...seen, through, filtered: false, ...about };
    },
  };
}
