// Would a release that fails its requests, or is slow, be stopped? The real judge gets the source's real rows with that fault added.
import { type Baseline, judgeRows, withoutLabels } from '../../backtest/simulation.js';
import type { Loaded } from '../../config/load.js';
import type { Criterion } from '../../core/document.js';
import type { Batch, Histogram, Row } from '../../core/observations.js';
import { isIgnored } from '../../core/paths.js';
import { type Policy, stepOf, unitOf } from '../../core/policy.js';
import { addRow, countOf, isGood, isServerError, type Tally } from '../../core/rows.js';
import { duration, percent } from '../../core/words.js';
import { look, type Trial } from './trial.js';

/** The mildest that fails is reported. */
const ERROR_SHARES = [0.05, 0.2, 0.5];
const SLOWER = { times: 10, byMs: 250 };
/** Whether the traffic is enough is for `doctor` to say, so each step of the made-up run has at least this many requests. */
const FEWEST_IN_STEP = 50;
/** The made-up run lasts this many times `stableFor`. */
const RUN_LENGTH = 3;

/** What was read: the usual answers without their errors, and the baseline that a run would have. */
interface Material {
  policy: Policy;
  source: string;
  rows: Row[];
  baseline: Baseline;
}

function usualRows(policy: Policy, batches: Batch[]): Row[] {
  const tally: Tally = new Map();
  for (const row of batches.flatMap((batch) => withoutLabels(batch).rows))
    if (!isIgnored(policy, row.route) && !isServerError(row)) addRow(tally, row);
  return [...tally.values()];
}

function scaled(row: Row, by: number): Row {
  const part = (histogram?: Histogram): Histogram | undefined =>
    histogram?.map(([over, upTo, count]) => [over, upTo, count * by]);
  return { ...row, count: row.count * by, durations: part(row.durations), sizes: part(row.sizes) };
}

/** What the judge finds of one criterion for a release that steadily serves the usual answers, each changed by `fault`. */
function judge(
  { policy, rows, baseline }: Material,
  id: string,
  fault: (row: Row) => Row | Row[],
): Criterion | undefined {
  const [stepMs, timeoutMs] = [stepOf(policy), Math.ceil(RUN_LENGTH * Math.max(1000, policy.stableForMs))];
  const steps = Math.ceil(timeoutMs / stepMs);
  const inStep = Math.max(FEWEST_IN_STEP, (RUN_LENGTH * policy.traffic.minRequests) / steps);
  const served = rows.map((row) => scaled(row, inStep / countOf(rows, isGood))).flatMap(fault);
  const at = Math.ceil(policy.startedAt / stepMs) * stepMs;
  const batches = Array.from({ length: steps }, (_, step): Batch => {
    const from = at + step * stepMs;
    return { process: 'made-up', processStartedAt: null, from, to: from + stepMs, rows: served };
  });
  return judgeRows({ ...policy, timeoutMs }, baseline, batches, at).findings.find((finding) => finding.id === id);
}

const untried = (topic: string, why: string, next: string): Trial => ({
  mark: 'UNTRIED',
  topic,
  text: `was not shown able to fail: ${why}`,
  next,
});

function tryErrors(material: Material): Trial {
  const topic = 'errors';
  const against = (share: number): string =>
    `${percent(share)} of the ${unitOf(material.policy)}s in ${material.source} failing`;
  for (const share of ERROR_SHARES) {
    const found = judge(material, topic, (row) =>
      isGood(row) ? [scaled(row, 1 - share), { ...scaled(row, share), status: 500 }] : row,
    );
    if (found?.status === 'fail') return { mark: 'OK', topic, text: `goes red with ${against(share)}` };
  }
  return {
    mark: 'FAKE',
    topic,
    text: `does not go red with ${against(Math.max(...ERROR_SHARES))}`,
    next: 'Lower errors.max, errors.budget or compare.errors.',
  };
}

const LEAVE_IT_OUT = 'To go without this check, set compare.latency: false.';

function tryLatency(material: Material): Trial {
  const [topic, { policy, source, rows, baseline }] = ['latency', material];
  if (!rows.some(({ durations }) => durations?.length))
    return untried(
      topic,
      `${source} shows no response times`,
      `Log request times, or export a histogram of them. ${LEAVE_IT_OUT}`,
    );
  const asItIs = judge(material, topic, (row) => row);
  if (asItIs?.status === 'fail')
    return {
      mark: 'BROKEN',
      topic,
      text: `does not pass as it is: ${asItIs.summary}`,
      next: 'Raise the limit, unless the coming deploy is faster.',
    };
  const byMs = Math.max(SLOWER.byMs, policy.latency?.underMs ?? 0);
  const slower = (ms: number): number => SLOWER.times * ms + byMs;
  const found = judge(material, topic, (row) => ({
    ...row,
    durations: row.durations?.map(([over, upTo, count]) => [slower(over), upTo && slower(upTo), count]),
  }));
  const against = `answers that take ${SLOWER.times} times as long as those in ${source}, plus ${duration(byMs)}`;
  if (found?.status === 'fail') return { mark: 'OK', topic, text: `goes red with ${against}` };
  if (policy.latency || found?.status === 'pass')
    return {
      mark: 'FAKE',
      topic,
      text: `does not go red with ${against}`,
      next: 'Lower compare.latency, or latency.budget.',
    };
  return untried(
    topic,
    baseline.kind === 'absent' ? baseline.detail : (found?.summary ?? 'it is not judged'),
    `Run this again once there is a baseline: a verified run, or a log or a Prometheus that goes back some minutes. Or set a fixed limit, such as latency: { under: 500ms, budget: 5% }. ${LEAVE_IT_OUT}`,
  );
}

/** Nothing where the source cannot be read, which the trial of the source itself reports. */
export async function falsifyJudge(loaded: Loaded): Promise<Trial[]> {
  const { policy, observations, gap } = await look(loaded, { containers: [] }, ['traffic', 'baseline']);
  const isOff = !policy.latency && !policy.compare?.latency;
  const latency = (trial: () => Trial): Trial =>
    isOff ? { mark: 'n/a', topic: 'latency', text: 'the config does not check response times' } : trial();
  const source = policy.sources.find(({ role }) => role === 'traffic')?.name;
  if (source === undefined)
    return [
      latency(() =>
        untried('latency', 'sessions show no response times', `${policy.advice.addTraffic} ${LEAVE_IT_OUT}`),
      ),
    ];
  const reads = observations.filter((seen) => seen.kind === 'requests');
  if (reads.length === 0) return [];

  const past = observations.filter((seen) => seen.kind === 'baseline').find(({ batches }) => batches?.length);
  const present = reads.flatMap(({ batches }) => batches);
  const rows = usualRows(policy, past?.origin === 'traffic' ? (past.batches ?? []) : present);
  if (countOf(rows, isGood) === 0) {
    const noRows = (topic: string): Trial =>
      untried(topic, `${source} shows no good ${unitOf(policy)} yet`, 'Run this again once the service has had users.');
    return [noRows('errors'), latency(() => noRows('latency'))];
  }
  const detail = gap ? `a past cannot be read: ${gap.text}` : `${source} has no past to compare response times with`;
  const baseline: Baseline = past ? { ...past, batches: past.batches?.map(withoutLabels) } : { kind: 'absent', detail };
  const material: Material = { policy, source, rows, baseline };
  return [tryErrors(material), latency(() => tryLatency(material))];
}
