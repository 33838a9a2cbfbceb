// A run on a simulated clock, with no I/O: each source is a function of the second, and `decide` does the rest.
import { expect } from 'vitest';
import { adviceOf, DEFAULT_TRACKER } from '../../src/config/vendors.js';
import { decide, decideOn } from '../../src/core/decide.js';
import { absorb } from '../../src/core/facts/absorb.js';
import { noFacts } from '../../src/core/facts/state.js';
import { RULES } from '../../src/core/rules.js';
import { viewOf } from '../../src/core/view.js';

/** Half a minute into a minute, ten minutes into an hour. */
export const T0 = Date.UTC(2026, 11, 25, 14, 10, 30);
export const at = (second) => T0 + second * 1000;
export const MINUTE = T0 - 30_000;
export const OURS = { release: 'shop@2.0.0', environment: 'production' };

const ROLES = {
  probe: 'probe',
  containers: 'containers',
  traffic: 'traffic',
  errors: 'errors',
  sessions: 'sessions',
  drops: 'drops',
  traces: 'traces',
  canary: 'canary',
};

export function policyWith({ without = [], traffic, tracker, errors, ...more } = {}) {
  const checks = (more.checks ?? []).filter(({ type }) => type !== 'human').map(({ id }) => [`check:${id}`, 'check']);
  const roles = [...Object.entries(ROLES), ...checks].filter(([id]) => !without.includes(id));
  return {
    ...{
      version: '0.0.0',
      rules: RULES,
      service: 'shop',
      env: 'prod',
      release: OURS.release,
      task: 't',
      claim: 'c',
      command: 'prodproof verify',
      commit: null,
    },
    ...{
      configSha256: '',
      hosts: ['shop.example.com'],
      loopback: false,
      startedAt: T0,
      since: null,
      timeoutMs: 60_000,
      stableForMs: 5000,
    },
    sources: roles.map(([id, role]) => ({ id, role, name: id, reproduce: `show ${id}` })),
    traffic: {
      minRequests: 100,
      ignorePaths: ['/healthz', '/metrics'],
      ownPaths: ['/healthz', '/metrics'],
      paths: {},
      backgroundPerMinute: 60,
      ...traffic,
    },
    tracker: { environment: 'production', settleMs: 5000, acceptLoss: [], ...tracker },
    errors: {
      max: 0,
      budget: null,
      confidence: 0.95,
      failOnNew: true,
      ignoreReleases: [],
      ignoreIssues: [],
      ignoreQueries: [],
      ...errors,
    },
    advice: adviceOf(DEFAULT_TRACKER),
    latency: null,
    checks: [],
    ...more,
  };
}

export const gap = (reason = 'unreachable', more = {}) => ({ kind: 'gap', reason, detail: 'it went wrong', ...more });
export const probe = (answer = 'expected', more = {}) => ({
  kind: 'probe',
  answer,
  detail: answer,
  sent: [{ path: '/healthz', status: 200, count: 1 }],
  ...more,
});
export const unit = (more = {}) => ({
  id: 'a',
  name: 'shop-1',
  image: 'shop:2.0.0',
  belongs: 'release',
  state: 'healthy',
  createdAt: at(-20),
  startedAt: at(-20),
  restarts: 0,
  healthChecks: [],
  ...more,
});
export const fleet = (containers = [unit()], rollout) => ({ kind: 'containers', containers, rollout });
export const row = (count, more = {}) => ({ path: '/checkout', status: 200, count, ...more });
export const served = (second, rows, batch = {}, more = {}) => ({
  kind: 'requests',
  batches: [
    {
      process: 'p',
      processStartedAt: at(-19),
      from: second === 0 ? null : at(second - 1),
      to: at(second),
      rows,
      ...batch,
    },
  ],
  through: at(second),
  filtered: false,
  ...more,
});
/** A read of the errors. `counts` has events by the age of their issue, all stamped as the window opens. */
export function events(view, counts = {}, { buckets, ...more } = {}) {
  const from = Math.floor((view.windowStart ?? T0) / 1000) * 1000;
  const ages = Object.keys(counts).filter((age) => counts[age] > 0);
  return {
    ...{ kind: 'errors', from, tags: [], stored: 1 },
    recount: {
      from: 0,
      buckets: buckets ?? ages.map((issue) => ({ issue, from, until: from + 1000, count: counts[issue] })),
    },
    issues: ages.map((age) => ({ id: age, title: `a ${age} error`, age })),
    ...more,
  };
}
export const inSecond = (second, issue, count) => ({ issue, from: at(second), until: at(second + 1), count });
export const sessions = (counts, start = MINUTE, stepMs = 60_000) => ({
  kind: 'sessions',
  stepMs,
  tags: [],
  buckets: Object.entries(counts).map(([key, count]) => ({ start, key, count })),
});
export const drops = (counts = {}, start = MINUTE, stepMs = 60_000) => ({
  ...sessions(counts, start, stepMs),
  tags: undefined,
  kind: 'drops',
  standing: [],
  anyEvent: true,
});
export const canary =
  (lagSeconds) =>
  (second, { cutAt }) =>
    cutAt === null
      ? null
      : { kind: 'canary', state: at(second) >= cutAt + lagSeconds * 1000 ? 'returned' : 'sent', sentAt: cutAt };

export const HEALTHY = {
  probe: () => probe(),
  containers: () => fleet(),
  traffic: (second) => served(second, second === 0 ? [] : [row(20)]),
  errors: (_, view) => events(view),
  sessions: (second) => sessions({ healthy: 21 * second }),
  drops: () => drops(),
  traces: () => ({ kind: 'traces', tags: [] }),
  canary: canary(1),
};

/** Reads every source once a second, until the verdict is final. */
export function simulate(world = {}, settings = {}) {
  const policy = policyWith(settings);
  const facts = noFacts();
  const observations = [];
  for (let second = 0; ; second += 1) {
    for (const { id } of [...policy.sources, { id: 'run' }]) {
      const reading = { ...HEALTHY, ...world }[id]?.(second, viewOf(facts));
      if (!reading) continue;
      observations.push({ source: id, began: at(second), at: at(second), ...reading });
      absorb(policy, facts, observations.at(-1));
    }
    if (!decideOn(policy, facts, at(second)).final) continue;
    const verdict = decide(policy, observations, at(second));
    return {
      ...verdict,
      policy,
      observations,
      second,
      of: (id) => verdict.findings.find((finding) => finding.id === id),
    };
  }
}

/** Asserts the outcome and, as `criterion:reason`, why. */
export function expectRun(run, outcome, why) {
  const short = run.findings.filter(({ reason }) => reason);
  expect(run.outcome, short.map(({ summary }) => summary).join('\n')).toBe(outcome);
  if (why) expect(short.map(({ id, reason }) => `${id}:${reason}`)).toContain(why);
  for (const finding of short) expect(finding.next && finding.reproduce).toBeTruthy();
  return run;
}
