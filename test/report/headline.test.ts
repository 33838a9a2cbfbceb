import { expect, test } from 'vitest';
import { documentOf } from '../../src/core/document.js';
import { renderHtml } from '../../src/report/html/page.js';
import { unpainted } from '../../src/report/style.js';
import { renderText } from '../../src/report/text.js';
import { timelineOf } from '../../src/report/timeline.js';
import { headline } from '../../src/report/verdict.js';
import { compared, ordinary, serving } from '../support/baselines.js';
import { drops, events, fleet, gap, probe, served, simulate, unit } from '../support/simulation.js';

const documentFor = (run) => documentOf(run.policy, run, 'run');

test.each([
  ['a healthy release', {}, 'VERIFIED: shop@2.0.0 works in prod.'],
  ['a new error', { errors: (_, view) => events(view, { new: 1 }) }, 'FAILED: shop@2.0.0 is bad in prod. Roll back.'],
  [
    'a crash loop',
    { containers: () => fleet([unit({ state: 'restarting', restarts: 3 })]) },
    'FAILED: shop@2.0.0 did not come up in prod. Roll back.',
  ],
  [
    'the old release at the URL',
    { probe: () => probe('other_release') },
    'FAILED: shop@2.0.0 did not take over in prod. Finish the deploy, or roll back.',
  ],
  [
    'a quiet night',
    { traffic: (second) => served(second, []) },
    'UNPROVEN: not enough evidence yet for shop@2.0.0 in prod. Nothing looks wrong, so do not roll back.',
  ],
  [
    'lost errors',
    { drops: () => drops({ 'lost/rate_limited/error_usage_exceeded': 2 }) },
    'UNPROVEN: shop@2.0.0 in prod is not shown to be good or bad. Look at this before you roll back.',
  ],
  [
    'a signal',
    { interruptAt: 2 },
    'UNPROVEN: the run was interrupted (SIGTERM) before it could judge shop@2.0.0. Run it again.',
  ],
  [
    'a wrong token',
    { errors: () => gap('denied', { question: 'Which token?' }) },
    'BLOCKED: shop@2.0.0 cannot be judged until someone answers a question. Do not roll back.',
  ],
])('the first line for %s', (_, world, line) => {
  const document = documentFor(simulate(world));
  expect([headline(document), renderText(document, unpainted).split('\n')[0]]).toEqual([line, line]);
});

test('the cause comes next, and the criteria that only waited for it are one line', () => {
  const text = renderText(documentFor(simulate({ errors: (_, view) => events(view, { new: 1 }) })), unpainted);
  expect(text.split('\n')[2]).toBe('  cause:     1 error event: a new error (new)');
  expect(text).toMatch(/Not judged, because of the above: traffic, (release, )?tracker\n/);
  expect(text).not.toContain('unproven');
});

test('a verified page has no red, no canary, and one count of requests', () => {
  const run = simulate({ probe: (second) => probe(second < 3 ? 'wrong' : 'expected') });
  const document = documentFor(run);
  const page = renderHtml([{ document, timeline: timelineOf({ ...run, endedAt: run.at }) }]).split('<body>')[1];
  expect(page).not.toMatch(/class="[^"]*\b(bad|fail)\b|canary/i);
  const counts = [...page.matchAll(/(\d+)(?: real| requests|, of 100 needed)/g)].map(([, count]) => Number(count));
  expect(counts.length).toBeGreaterThan(3);
  expect(new Set(counts)).toEqual(new Set([run.of('traffic').evidence.requests]));
});

test('a verified page with the usual errors has one count too, and ties its table to it', () => {
  const run = compared({ traffic: serving(() => ordinary(1000, 2)) });
  const document = documentFor(run);
  const page = renderHtml([{ document, timeline: timelineOf({ ...run, endedAt: run.at }) }]).split('<body>')[1];
  const counts = [...page.matchAll(/([\d,]+)(?: real| good|, of \d+ needed)/g)].map(([, count]) => count);
  expect(page).toMatch(/12 errors in 6,000 requests.*<td>6,000<\/td>.*good ones, plus errors/s);
  expect(new Set(counts)).toEqual(new Set([run.of('traffic').evidence.requests.toLocaleString('en')]));
  expect(page).toContain('<th>budget</th><td>0.012</td>');
});

test('the advice on lost errors names each loss that would have to be accepted', () => {
  const run = simulate({
    drops: () => drops({ 'lost/rate_limited/quota': 2, 'lost/client_discard/queue_overflow': 1 }),
  });
  expect(run.of('tracker').next).toContain('add quota, queue_overflow to tracker.acceptLoss');
});
