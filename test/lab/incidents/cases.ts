// Deploys in which time or the answer itself decides: warm-ups, hiccups, late faults and wrong pages.
import { expect } from 'vitest';
import { WAIT } from '../compare/cases.js';
import { FALLBACK_FOR_ALL, NEW_BUILD, NO_FALLBACK_FOR_ASSETS, OLD_BUILD, publish, visitsTo } from './single-page.js';

/** A sixth of the default. So a hiccup is up to 3 s, a warm-up up to 10 s, and slowness fails after 20 s. */
export const STABLE_FOR_MS = 30_000;
const PAUSE_MS = 1000;
/** Longer than any run. */
const FOR_GOOD_MS = 600_000;
const IMPATIENT = { LAB_REDIS_TIMEOUT_MS: 700 };

const to = (path, answers) => answers.filter((one) => one.path === path);
const statusesOf = (answers) => [...new Set(answers.map(({ status }) => status))].sort();
const changesOf = ({ comparison }, measure) => comparison.changes.filter((change) => change.measure === measure);

/** The users' bad answers are all of one kind, and go on to the end. */
function expectBadFromThenOn(answers, status) {
  const orders = to('/checkout', answers).toSorted((a, b) => a.at - b.at);
  expect([orders[0].status, statusesOf(orders.slice(-10))]).toEqual([200, [status]]);
}

function expectNamedWarmUp({ answers, errors, document }) {
  const live = Date.parse(document.window.live);
  const served = answers.filter(({ at, ms }) => at + ms > live + 1000 && at + ms < Date.parse(document.window.end));
  expect(statusesOf(served)).toEqual([200]);
  expect(statusesOf(answers), 'users came while the JVM started').toContain(502);
  // How long a JVM stays slow depends on the machine. Half of the first 100 answers at three times the usual is beyond doubt.
  const times = to('/catalogue', served).map(({ ms }) => ms);
  const usualMs = times.toSorted((a, b) => a - b)[times.length >> 1];
  const wasSlow = times.slice(0, 100).filter((ms) => ms > 3 * usualMs).length >= 50;
  if (wasSlow) expect(errors.comparison.warm_up).toBeDefined();
  expect(errors.comparison.changes.filter(({ effect }) => effect !== 'none')).toEqual([]);
}

/**
 * - `verdict`, and `why`: the shortfall that must say so, as `id:reason summary`.
 * - `check`: holds the users' own answers to what the case is built to do, and the record to those answers.
 * - `app` and `env`: the fault in the app, and its other variables.
 * - `pauseMs`: Redis answers nobody for this long, once the time for a warm-up is over.
 * - `cold`: users come, and the run begins, before the app has started.
 * - `build`: how a single-page app's new build is published.
 * - `timeout`: for a run that takes the whole of it.
 */
export const CASES = {
  'cold start': { verdict: 'verified', cold: true, check: expectNamedWarmUp },
  'database pause, waited for': {
    verdict: 'verified',
    pauseMs: PAUSE_MS,
    check({ answers }) {
      expect(statusesOf(answers)).toEqual([200]);
      expect(Math.max(...to('/checkout', answers).map(({ ms }) => ms))).toBeGreaterThan(PAUSE_MS);
    },
  },
  'database pause, with timeouts': {
    verdict: 'unproven',
    why: /^errors:new_issue .*Command timed out/,
    env: IMPATIENT,
    pauseMs: 1.5 * PAUSE_MS,
    timeout: '40s',
    check({ answers, errors }) {
      expect([statusesOf(answers), statusesOf(answers.slice(-100))]).toEqual([[200, 500], [200]]);
      // On a slow machine, too few users come in that time to make a hiccup of it.
      if (answers.filter(({ status }) => status === 500).length < 8) return;
      expect(changesOf(errors, '5xx')).toContainEqual(
        expect.objectContaining({ state: 'passed', ended: expect.any(String) }),
      );
    },
  },
  'database down, waited for': {
    verdict: 'failed',
    why: /^traffic:client_errors .*GET \/checkout got a 499/,
    pauseMs: FOR_GOOD_MS,
    check: ({ answers }) => expectBadFromThenOn(answers, 0),
  },
  'database down, with timeouts': {
    verdict: 'failed',
    why: /^errors:(new_issue|route_failing|worse_than_before) /,
    env: IMPATIENT,
    pauseMs: FOR_GOOD_MS,
    check: ({ answers }) => expectBadFromThenOn(answers, 500),
  },
  'login loop': {
    verdict: 'unproven',
    why: /^traffic:answers_changed .*got a redirect/,
    app: 'login loop',
    timeout: '35s',
    check: ({ answers }) => expect(statusesOf(answers)).toEqual([302]),
  },
  'empty answers': {
    verdict: 'unproven',
    why: /^traffic:answers_changed .*GET \/products had 0 bytes, against 1\.\d kB/,
    app: 'empty',
    timeout: '35s',
    check({ answers }) {
      expect(statusesOf(answers)).toEqual([200]);
      expect(to('/products', answers).filter(({ bytes }) => bytes > 0)).toEqual([]);
    },
  },
  '500s after a good start': {
    verdict: 'failed',
    why: /^errors:(route_failing|worse_than_before) .*\/checkout/,
    // On a slow machine it is the count that decides, and the fault comes just before the 300th request.
    env: { LAB_GOOD_FOR_MS: STABLE_FOR_MS / 2, LAB_GOOD_ORDERS: 90 },
    check({ answers, errors }) {
      expectBadFromThenOn(answers, 500);
      const firstBad = answers.findIndex(({ status }) => status === 500);
      expect(firstBad, 'the good start').toBeGreaterThan(250);
      const { began } = changesOf(errors, '5xx').find(({ route }) => route === '/checkout');
      expect(Math.abs(Date.parse(began) - answers[firstBad].at)).toBeLessThan(STABLE_FOR_MS / 6);
    },
  },
  'new build, open tabs': {
    verdict: 'verified',
    build: {},
    check({ answers }) {
      const isScript = ({ status, type }) => status === 200 && type === 'text/javascript';
      expect(new Set(to(NEW_BUILD.script, answers).map(isScript))).toEqual(new Set([true]));
      expect(new Set(to(OLD_BUILD.script, answers).map(isScript))).toEqual(new Set([false]));
    },
  },
  'missing bundle': {
    verdict: 'failed',
    why: /^url:\w+ .*index-C4mTz8Vb\.js.*404/,
    build: { withoutScript: true },
    timeout: '35s',
    check: ({ answers }) => expect(statusesOf(to(NEW_BUILD.script, answers))).toEqual([404]),
  },
  'the page in place of the bundle': {
    verdict: 'failed',
    why: /^url:\w+ .*index-C4mTz8Vb\.js is answered with an HTML page/,
    build: { withoutScript: true },
    timeout: '35s',
    check: ({ answers }) => expect(to(NEW_BUILD.script, answers)[0]).toMatchObject({ status: 200, type: 'text/html' }),
  },
};

const shopping = (n) => (n % 3 === 0 ? '/checkout' : '/products');
const usersOf = (pathOf) => ({ perSecond: 50, mostInFlight: 200, patienceMs: 5000, pathOf });
const named = (start) => Object.keys(CASES).filter((name) => name.startsWith(start));

/** In the combined format, nginx's own files count as requests. A format that names the upstream would leave them out. */
const SINGLE_PAGE = {
  namesRelease: false,
  probe: '/',
  crowd: usersOf(visitsTo(OLD_BUILD)),
  prepare: (site) => publish(site, OLD_BUILD),
};

/**
 * As in ../compare/cases.ts, all behind nginx with its access log, and:
 * - `remedies`: the changes that the app has from the start.
 * - `database`: the app needs Redis for /checkout.
 * - `probe`, `locations` and `prepare`: the probed path, nginx's locations, and what puts their files in place.
 */
export const STACKS = [
  {
    name: 'Spring Boot',
    app: 'Spring Boot',
    remedies: ['beacon'],
    env: { JAVA_TOOL_OPTIONS: '' },
    // A JVM's warm-up cannot be scaled down, so it gets more time.
    timers: { stableFor: '60s' },
    crowd: { ...usersOf(() => '/catalogue'), perSecond: 30, patienceMs: undefined },
    cases: ['cold start'],
  },
  { name: 'Express and Redis', database: true, cases: named('database') },
  { name: 'Express', cases: ['login loop', 'empty answers', '500s after a good start'] },
  {
    name: 'Single-page app, 404 for assets',
    ...{ ...SINGLE_PAGE, locations: NO_FALLBACK_FOR_ASSETS },
    cases: ['new build, open tabs', 'missing bundle'],
  },
  {
    name: 'Single-page app, `try_files` for all',
    ...{ ...SINGLE_PAGE, locations: FALLBACK_FOR_ALL },
    cases: ['new build, open tabs', 'the page in place of the bundle'],
  },
].map((stack) => ({
  ...{ app: 'Express', proxy: 'nginx', traffic: 'access log', limit: 'compare', namesRelease: true, env: WAIT },
  ...{ timers: { stableFor: `${STABLE_FOR_MS}ms` }, crowd: usersOf(shopping), pastRequests: 800 },
  ...stack,
}));
