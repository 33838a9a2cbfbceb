// Reads the baseline: the requests of the time before the window, counted as the run's are.
import { isGood } from '../../core/facts/requests.js';
import { MINUTE_MS, sumOf } from '../../core/numbers.js';
import type { Range } from '../../core/ranges.js';
import { baselineSource, type PastReport } from '../../kit/baseline.js';
import type { Poll, Source } from '../../kit/source.js';
import { Pacer } from '../../kit/traffic/pacer.js';
import { Past } from '../../kit/traffic/past.js';
import type { Described } from '../../kit/traffic/series-reader.js';
import { extentOf, MOST } from './extent.js';
import type { Step } from './growth.js';
import { PastDurations } from './past-durations.js';
import { type Connection, type Followed, Scan } from './scan.js';
import { narrowed, printSelector } from './selector.js';
import { Slices } from './slices.js';
import { LOOKBACK_MS } from './targets.js';

/** Small enough that parsing one answer holds no probe up. */
const SLICE_SAMPLES = 150_000;
/** Read before the baseline, for the values that it starts from. */
const LEAD_MS = 2 * MINUTE_MS;
/** The fleet may have been much larger than when it was measured. */
const GIVE_UP_SAMPLES = 3 * MOST.samples;

/** Without paths, Prometheus's own scrapes are among the good requests. Each is taken off once. */
function scrapeRemover(): (step: Step, series: Followed, row: Described) => number {
  const removed = new Set<string>();
  return ({ at, count }, { exporter, target, targetId }, row) => {
    const mayHoldScrape = row.path === null && row.status === 200 && isGood(row) && !exporter.scrapedApart;
    if (!mayHoldScrape || !target.wasScrapedAt(at) || removed.has(`${at} ${targetId}`)) return count;
    removed.add(`${at} ${targetId}`);
    return count - 1;
  };
}

async function readPast(connection: Connection, wanted: Range, { policy, signal }: Poll): Promise<PastReport> {
  const { api, config, setup } = connection;
  const { range, only, notes } = await extentOf(connection, wanted, signal);
  const [selector, slices] = [narrowed(config.selector, ...only), new Slices(SLICE_SAMPLES)];
  const scan = new Scan(connection, policy, range.from, only);
  const past = new Past(range, connection.namesFor(policy), policy);
  const durations = new PastDurations(connection, scan, past);
  let [samples, hasSeries] = [0, false];

  async function readSlice(from: number, until: number): Promise<number> {
    const counters = await api.range(selector, from, until, signal);
    if (counters.length > 0) await scan.meet(counters, from, until, signal);
    const withoutScrape = scrapeRemover();
    const counting = scan.count(counters, (step, series, row) => {
      // What a target held at first sight may be days old, unless its process is known to be new.
      const isNew = !series.exporter.isProxy && (step.startedAt ?? 0) >= range.from;
      if (step.from === null && !isNew) return;
      durations.saw(series, step);
      // A sample at the very end still tells of the time before it.
      if (row) past.add(step.at - 1, row, withoutScrape(step, series, row), step.from ?? step.startedAt ?? step.at);
    });
    await Pacer.of(setup.shared).run(counting, signal);
    const count = sumOf(counters, (one) => one.samples.length);
    samples += count;
    hasSeries ||= count > 0;
    return count;
  }

  await slices.each(range.from - LEAD_MS, range.from, signal, readSlice);
  if (policy.compare?.latency) await durations.open(only, signal);
  for (const slice of past.slices()) {
    if (samples > GIVE_UP_SAMPLES) {
      notes.push(`The counter has so many samples that the baseline ends at ${new Date(slice.from).toISOString()}`);
      break;
    }
    await slices.each(slice.from, slice.until, signal, readSlice);
    await durations.read(slice, signal);
    scan.forget(slice.until - LOOKBACK_MS);
    scan.targets.dropGone(slice.until - LOOKBACK_MS);
  }
  if (!hasSeries) return { kind: 'absent', detail: 'no series matches in the time before the window' };
  const gap = scan.gap() ?? scan.reader.resultGap();
  if (gap) throw gap;
  return { ...past.reading(), notes: [...notes, ...durations.notes] };
}

export function pastSource(connection: Connection): Source {
  const { selector } = connection.config;
  return baselineSource({
    id: 'prometheus:baseline',
    name: `Prometheus ${printSelector(selector).replace('{}', '')}`,
    reproduce: connection.api.reproduce(`${printSelector(selector)}[1h]`),
    // An hour of samples is real work for the server, so it is only asked when the verdict needs them.
    onDemand: true,
    read: (range, poll) => readPast(connection, range, poll),
  });
}
