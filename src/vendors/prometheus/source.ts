// The requests of the window: its past once, and then what is new at each poll.
import { MINUTE_MS, sumOf } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { list } from '../../core/words.js';
import { Gap, type Poll, type Source } from '../../kit/source.js';
import { Pacer, type Steps } from '../../kit/traffic/pacer.js';
import type { RawSeries } from './api.js';
import { Batches } from './batches.js';
import { CHECK_SELECTOR, noSeries } from './candidates.js';
import { Growth } from './growth.js';
import { RunDurations } from './run-durations.js';
import { RunLogs } from './run-logs.js';
import { type Connection, Scan } from './scan.js';
import { printSelector, surelyFits } from './selector.js';
import { Slices } from './slices.js';
import { LOOKBACK_MS, targetId } from './targets.js';
import { findTimings, type Timings } from './timings.js';

/** About 1% of Prometheus's own limit for a query. */
const SLICE_SAMPLES = 500_000;
/** VictoriaMetrics answers an instant query as of 30 s ago, and so without a newer target. Raw samples are not held back. */
const INSTANT_LAG_MS = 40_000;
/** The search for other counters takes many queries. */
const ADVICE_KEPT_MS = 30_000;
const SCRAPE_PATH = '/metrics';

interface Tally {
  scan: Scan;
  batches: Batches;
  /** The two buckets that `latency` needs. */
  buckets: Growth;
  durations: RunDurations | undefined;
  logs: RunLogs | undefined;
}

export function runSource(connection: Connection): Source {
  const { api, config, setup } = connection;
  const { selector } = config;
  const { latency } = setup.config;
  const slices = new Slices(SLICE_SAMPLES);
  let tally: Tally | undefined;
  let timings: Timings | undefined;
  let cursor = 0;
  let scrapes = 0;
  let readAt: number | undefined;

  function* count(
    into: Tally,
    counters: RawSeries[],
    buckets: RawSeries[],
    timed: RawSeries[],
    poll: Poll,
  ): Steps<void> {
    const { scan, batches, durations } = into;
    yield* scan.count(counters, (step, series, row) => {
      const rows = batches.rowsFor(step, series, poll);
      if (row) rows.add(row, step.count);
    });
    yield* scan.follow(buckets, into.buckets, (step, series) => {
      const rows = batches.rowsFor(step, series, poll);
      for (const [row, sign] of timings?.rowsOf(scan.reader, series) ?? []) rows.add(row, step.count * sign);
    });
    if (durations)
      yield* durations.count(scan, timed, (step, series, row) => batches.rowsFor(step, series, poll).timingsOf(row));
  }

  /** Returns how many samples there were. */
  async function readSlice(into: Tally, from: number, until: number, poll: Poll): Promise<number> {
    const { scan, durations } = into;
    const { policy, signal } = poll;
    const [counters, histogram] = await Promise.all([
      api.range(selector, from, until, signal),
      timings ? api.range(timings.selector, from, until, signal) : [],
    ]);
    const buckets = timings?.bucketsOf(histogram) ?? [];
    const timed = (await durations?.read(counters, from, until, signal)) ?? [];
    const logs = (await into.logs?.read(scan, counters, from, until, signal)) ?? [];
    const scraped = await scan.meet([...counters, ...buckets], from, until, signal);
    scrapes += scraped.filter((at) => at >= policy.startedAt).length;
    await Pacer.of(setup.shared).run(count(into, counters, buckets, timed, poll), signal);
    if (into.logs) await Pacer.of(setup.shared).run(into.logs.count(scan, logs), signal);
    scan.forget(from - LOOKBACK_MS);
    return sumOf([...counters, ...buckets, ...timed], ({ samples }) => samples.length);
  }

  async function adviceAt(now: number): Promise<Gap> {
    const { shared } = setup;
    const key = `no series ${config.url} ${config.tenant} ${printSelector(selector)}`;
    return (await shared.recent(key, now - ADVICE_KEPT_MS, () => noSeries(api, selector, shared.signal))).value;
  }

  const newTally = (policy: Policy, windowStart: number): Tally => ({
    scan: new Scan(connection, policy, windowStart),
    batches: new Batches(connection.namesFor(policy)),
    buckets: new Growth(windowStart),
    durations: policy.compare?.latency ? new RunDurations(connection, windowStart) : undefined,
    logs: policy.tracker.readsLogs ? new RunLogs(policy, windowStart) : undefined,
  });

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
      const into = tally;
      const { scan, batches, durations } = into;
      const { reader, targets } = scan;
      if (latency) timings ??= await findTimings(api, selector, latency, poll.signal);
      // A target with no series now has shown that by the `up` sample that was read before them.
      const scrapedAt = new Map([...targets].map(([id, { last }]) => [id, last?.up ? last.at : 0]));
      await durations?.search(now, poll.signal);
      await slices.each(cursor, now, poll.signal, async (from, until) => {
        const samples = await readSlice(into, from, until, poll);
        if (until < now) cursor = until;
        return samples;
      });

      const present = await scan.upAt(now, poll.signal);
      const ours = present
        .filter(({ labels }) => targets.has(targetId(labels)) || surelyFits(selector.matchers, labels))
        .filter(({ labels }) => !scan.isForeign(targetId(labels)));
      const met = [...targets].filter(([id]) => !scan.isForeign(id));
      const down = new Set(ours.filter(({ samples }) => samples[0]?.[1] !== 1).map(({ labels }) => targetId(labels)));
      const listed = new Set(ours.map(({ labels }) => targetId(labels)));
      for (const [id, { firstAt, last }] of met) if (last?.up && firstAt >= now - INSTANT_LAG_MS) listed.add(id);
      // Nothing marks the end of a process that pushes, and the release before must not hold the run up.
      const awaited = met.filter(([, one]) => one.last || !scan.runsOtherRelease(one, poll.policy.release));
      // The times are those of real samples: `up` can read 1 for minutes after its target has gone.
      const reached = (awaited.length > 0 ? awaited : met)
        .filter(([id, { last, countedAt }]) => !down.has(id) && (last ? listed.has(id) : countedAt > now - LOOKBACK_MS))
        .map(([id, { countedAt }]) => Math.max(countedAt, scrapedAt.get(id) ?? 0));
      const through = reached.reduce((least, at) => Math.min(least, at), now);
      cursor = Math.max(cursor, reached.length > 0 ? through : now - MINUTE_MS, now - LOOKBACK_MS);

      const scrapedMs = met.filter(([id]) => listed.has(id)).length * (now - (readAt ?? now));
      scrapes += reader.sdkScrapes.ofOthers(poll.policy, scrapedMs);
      readAt = now;
      const sent = reader.exporter?.scrapedApart ? [] : [{ path: SCRAPE_PATH, status: 200, count: scrapes }];
      // A target that is down must not hide the 5xx answers of the others.
      const seen = { batches: batches.take(), sent };
      scrapes = 0;
      const [scopeGap, resultGap] = [scan.gap(), reader.resultGap()];
      if (scopeGap) throw scopeGap;
      if (resultGap) return { ...resultGap.report, ...seen };
      if (down.size > 0) {
        throw new Gap('unreachable', `Prometheus cannot scrape ${list([...down])}, so its 5xx answers would not show`, {
          next: "Fix the target or remove it; Prometheus's /targets page says what is wrong.",
          ...seen,
        });
      }
      if (reached.length === 0) {
        if (targets.size === 0) throw await adviceAt(now);
        throw new Gap('stale', 'none of its targets is being scraped any more', { next: CHECK_SELECTOR, ...seen });
      }
      const gone = met.filter(([id, { last }]) => last && last.at > (poll.view.live ?? Infinity) && !listed.has(id));
      const notes = gone.map(([id]) => `The target ${id} went away: what it served after its last scrape was not seen`);
      const about = {
        format: reader.exporter?.name,
        notes: [...notes.slice(0, 5), ...scan.notes(), ...(durations?.notes() ?? [])],
      };
      return { kind: 'requests', ...seen, through, filtered: false, ...about, ...into.logs?.take() };
    },
  };
}
