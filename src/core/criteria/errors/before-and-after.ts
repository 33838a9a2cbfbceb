// What the record says about the baseline: where it is from, how strong it is, and a table of before and after.

import { binsOf, boundsOf } from '../../comparison/normal.js';
import { FEWEST_REQUESTS, type Past, STRONG_REQUESTS } from '../../comparison/past.js';
import type { BeforeAndAfter, Figures, TableRow as Row } from '../../comparison/table.js';
import {
  isRoute,
  type RouteTraffic,
  refusedIn,
  requestsIn,
  type Traffic,
  trafficOf,
} from '../../comparison/traffic.js';
import { p95Of } from '../../durations.js';
import { type Baseline, baselineOf, unheardBaselines, unreadBaselines } from '../../facts/baseline.js';
import { comparisonOf } from '../../facts/comparison.js';
import { isOutage } from '../../facts/limits.js';
import { currentSamples, MEASURES, settledSamples } from '../../facts/rates.js';
import { observationEndOf } from '../../facts/state.js';
import { sumOf } from '../../numbers.js';
import { wantedKeys } from '../../paths.js';
import { sourcesOf } from '../../policy.js';
import type { Sample } from '../../statistics.js';
import { duration, iso, list, number, percent, plural } from '../../words.js';
import { type Case, notesOf } from '../finding.js';

const MOST_ROUTES = 10;
const MOST_STEPS = 60;

function figuresOf(route: RouteTraffic | undefined): Figures | null {
  if (!route || requestsIn(route) === 0) return null;
  const p95 = p95Of(route.durations);
  return {
    requests: requestsIn(route),
    errors: route.failed,
    client_errors: refusedIn(route),
    p95_ms: p95 && Math.round(p95.ms),
  };
}

/** Roughly how many requests fared worse than they would have before. */
function harmOf({ before, after }: Row): number {
  if (!after) return 0;
  const excess = (key: 'errors' | 'client_errors'): number =>
    Math.max(0, (after[key] ?? 0) - (before ? ((before[key] ?? 0) / before.requests) * after.requests : 0));
  const slower = before?.p95_ms && after.p95_ms ? Math.max(0, after.p95_ms / before.p95_ms - 1.5) : 0;
  return excess('errors') + (before ? 0.5 : 0.01) * excess('client_errors') + 0.05 * slower * after.requests;
}

function routeRows({ policy, facts }: Case, detailed: Past | null, after: Traffic): Row[] {
  const { failing, refused, vanished } = comparisonOf(policy, facts);
  const named = new Set([...failing, ...refused, ...vanished].map(({ name }) => name));
  const before = detailed?.traffic?.routes;
  const rows = [...new Set([...after.routes.keys(), ...named])]
    .filter(isRoute)
    .filter((route) => [after.routes.get(route), before?.get(route)].some((one) => one?.good || one?.failed))
    .map((route) => ({ route, before: figuresOf(before?.get(route)), after: figuresOf(after.routes.get(route)) }))
    .map((row) => ({
      row,
      harm: harmOf(row),
      isNamed: Number(named.has(row.route)),
      isWanted: Number(wantedKeys(policy, row.route).length > 0),
    }));
  rows.sort(
    (a, b) =>
      b.isNamed - a.isNamed ||
      Math.floor(b.harm) - Math.floor(a.harm) ||
      b.isWanted - a.isWanted ||
      (b.row.after?.requests ?? 0) - (a.row.after?.requests ?? 0),
  );
  return rows.slice(0, MOST_ROUTES).map(({ row }) => row);
}

function totalRow({ policy }: Case, { main, detailed }: Baseline, after: Traffic, errors: Sample): Row {
  const tracked = ({ requests, bad }: Sample): Figures | null =>
    requests > 0 ? { requests, errors: bad, client_errors: null, p95_ms: null } : null;
  const showsStatuses = sourcesOf(policy, 'traffic').length > 0;
  const usual = main?.failed ?? main?.errors;
  return {
    route: null,
    before: main === detailed && main ? figuresOf(main.traffic?.all) : usual ? tracked(usual) : null,
    after: showsStatuses ? figuresOf(after.all) : tracked(errors),
  };
}

function weaknessOf({ policy }: Case, baseline: Baseline): string | undefined {
  const { main } = baseline;
  const outage = MEASURES.find((measure) => isOutage(policy, baseline, measure));
  if (outage)
    return `${percent(baseline[outage]?.rate ?? 0)} of its requests failed, so it is taken for an outage and excuses no error`;
  return main && main.requests < STRONG_REQUESTS ? `it has only ${plural(main.requests, 'request')}` : undefined;
}

/** A pass speaks of the requests whose errors have had time to arrive, so its table does too. */
export function tableOf(trial: Case, passes: boolean): BeforeAndAfter {
  const { policy, facts } = trial;
  const settled = passes ? observationEndOf(facts)?.served : undefined;
  const current = comparisonOf(policy, facts).after;
  const counted = settled ? trafficOf(settled.entries) : current;
  // Response times are known at once, so `latency` goes by all of them.
  const after = { ...counted, all: { ...counted.all, durations: current.all.durations } };
  const { errors } = settled ? settledSamples(policy, facts, settled) : currentSamples(policy, facts);
  const baseline = baselineOf(policy, facts);
  const { main, detailed } = baseline;
  const steps = (main?.series ?? []).map((step) => ({ ...step, bad: step.failed ?? step.errors ?? 0 }));
  return {
    compare: policy.compare !== undefined,
    baseline: main && {
      origin: main.origin,
      source: main.name,
      releases: main.releases,
      from: iso(main.from),
      until: iso(main.until),
      burst: Number((baseline.failed?.burst ?? 1).toPrecision(2)),
      weak: weaknessOf(trial, baseline),
      series: binsOf(steps, main.requests / MOST_STEPS).map((bin) => ({
        from: iso(bin[0]?.from ?? 0),
        until: iso(bin.at(-1)?.until ?? 0),
        requests: sumOf(bin, ({ requests }) => requests),
        errors: sumOf(bin, ({ bad }) => bad),
      })),
    },
    rows: [totalRow(trial, baseline, after, errors), ...routeRows(trial, detailed, after)],
  };
}

function describePast({ origin, name, releases, requests, from, until }: Past): string {
  const of = releases.length > 0 ? list(releases) : origin === 'alongside' ? 'the older processes' : 'the service';
  const where = {
    alongside: `beside this release, in ${name}`,
    run: 'in the last verified run',
    traffic: `in ${name}`,
    tracker: `in ${name}`,
  }[origin];
  return `${plural(requests, 'request')} of ${of} ${where}, from ${iso(from).replace(/\.\d+/, '')} to ${iso(until).replace(/\.\d+/, '')}`;
}

/** A rise that is more than chance, but is allowed. */
function riseNotes({ policy, facts }: Case, baseline: Baseline): string[] {
  const samples = currentSamples(policy, facts);
  const rises = MEASURES.flatMap((measure) => {
    const [sample, normal] = [samples[measure], baseline[measure]];
    if (!normal || sample.bad < 3) return [];
    const usual = boundsOf(normal, sample).high * sample.requests;
    return sample.bad > usual + 2 * Math.sqrt(usual * (2 * normal.burst - 1))
      ? `The error rate rose from ${percent(normal.rate)} to ${percent(sample.bad / sample.requests)}, which is within what is allowed`
      : [];
  });
  return rises.slice(0, 1);
}

export function baselineNotes(trial: Case, passes: boolean): string[] {
  const { policy, facts } = trial;
  const baseline = baselineOf(policy, facts);
  const { main, all } = baseline;
  const rises = passes ? riseNotes(trial, baseline) : [];
  const burst = baseline.failed?.burst ?? 1;
  const bursts =
    burst >= 2 ? [`Errors came in bursts of about ${number(burst)} before, which the test allows for`] : [];
  const gaps = unreadBaselines(policy, facts).map(({ id, name }) => {
    const last = facts.reads.get(id)?.last;
    return `No baseline could be read from ${name}${last?.kind === 'gap' ? `: ${last.detail}` : ''}`;
  });
  if (!policy.compare) return policy.errors.budget === null ? [] : [...bursts, ...gaps, ...rises];
  const weak = weaknessOf(trial, baseline);
  const own = all[0]?.ofThisRelease ?? 0;
  const outages = (main?.outages ?? []).map(
    ({ from, until }) => `${iso(from).slice(11, 19)} to ${iso(until).slice(11, 19)} UTC`,
  );
  const hint =
    facts.window?.basis === 'lookback'
      ? `. A baseline ends where the window opens, which is ${duration(policy.startedAt - facts.window.start)} before the run unless --since gives the time of the deploy`
      : '';
  const none = `There is no baseline of ${FEWEST_REQUESTS} requests or more, so the allowed rise is the budget${hint}`;
  return [
    ...(main ? [`The baseline is ${describePast(main)}`] : unheardBaselines(policy, facts).length > 0 ? [] : [none]),
    ...(weak ? [`The baseline is weak: ${weak}`] : []),
    ...(outages.length > 0 ? [`Left out of the baseline as an outage: ${list(outages)}`] : []),
    ...(own > 0 ? [`Left out of the baseline: ${plural(own, 'request')} that this release may have served`] : []),
    ...(baseline.detailed && baseline.detailed !== main
      ? [`Routes and response times are compared with ${describePast(baseline.detailed)}`]
      : []),
    ...(main && !baseline.detailed ? ['The baseline shows no routes or statuses, so those were not compared'] : []),
    ...[...bursts, ...gaps, ...rises, ...notesOf(trial, sourcesOf(policy, 'baseline'))],
  ];
}
