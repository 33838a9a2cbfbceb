import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { seriesOf } from '../../src/report/comparison/series.js';
import { comparisonText } from '../../src/report/comparison/text.js';
import { comparisonViewOf } from '../../src/report/comparison/view.js';
import { renderHtml } from '../../src/report/html/page.js';
import { renderJunit } from '../../src/report/junit.js';
import { renderMarkdown } from '../../src/report/markdown.js';
import { slackMessage } from '../../src/report/slack.js';
import { unpainted } from '../../src/report/style.js';
import { renderText } from '../../src/report/text.js';

const OLD = JSON.parse(readFileSync('examples/runs/verified/evidence.json', 'utf8'));
const HOUR = { from: '2026-12-25T13:00:00Z', until: '2026-12-25T14:00:00Z' };
const BASELINE = {
  ...{ origin: 'traffic', source: 'access.log', releases: ['shop@1.9.0'], ...HOUR, burst: 1 },
  series: [{ ...HOUR, requests: 600, errors: 3 }],
};
const figures = (requests, errors, client_errors = 0, p95_ms = 100) => ({ requests, errors, client_errors, p95_ms });
const ROWS = [
  { route: null, before: figures(200_000, 400, 2000, 180), after: figures(2000, 16, 22, 190) },
  { route: '/refund', before: figures(480, 0), after: figures(12, 12, 0, null) },
  { route: '/new', before: null, after: figures(40, 0, null, 1250) },
];

function documentWith({ rows = ROWS, baseline = BASELINE, notes, events = 0 } = {}) {
  const document = structuredClone(OLD);
  const errors = document.criteria.find(({ id }) => id === 'errors');
  Object.assign(errors, { notes }).evidence = { events, comparison: { baseline, rows } };
  document.criteria.find(({ id }) => id === 'traffic').evidence.requests = rows[0].after?.requests;
  return document;
}

const everyFormat = (document) => ({
  text: renderText(document, unpainted),
  markdown: renderMarkdown(document).split('<details>')[0],
  junit: renderJunit([document]),
  slack: slackMessage(document).text,
  html: renderHtml([{ document }]),
});

const TABLE = [
  'Before → after  Requests         Errors              4xx        p95',
  'All requests    200,000 → 2,000  0.2% → 0.8% (16) !  1% → 1.1%  180ms → 190ms',
  '/refund             480 → 12       0% → 100% (12) !  0% → 0%    100ms → –',
  '/new                  – → 40        – → 0%            – → –         – → 1.3s',
  'Baseline: shop@1.9.0, the 1h to 2026-12-25 14:00 UTC, from access.log',
  '! marks what is clearly worse than before',
];

test('every format has the table, with a dash for what is not known', () => {
  const { text, markdown, junit, slack, html } = everyFormat(documentWith());
  expect(text).toContain(`\n\n${TABLE.map((line) => `  ${line}\n`).join('')}\n  pass `);
  expect(junit).toContain(TABLE.join('\n'));
  expect(markdown).toContain('| /refund | 480 → 12 | 0% → **100% (12)** 🔺 | 0% → 0% | 100ms → – |');
  expect(slack).toContain('\n• /refund: requests 480 → 12 | errors 0% → 100% (12) 🔺 | 4xx 0% → 0% | p95 100ms → –\n');
  expect(html).toContain('<td class="before">0% →</td><td><strong title="Clearly worse than before">100% (12) ▲');
  for (const report of [markdown, slack, html]) expect(report).toContain(TABLE[4]);
  expect(slackMessage(documentWith()).prodproof.comparison).toEqual(ROWS);
});

test.each([
  ['an old document', OLD],
  ['no baseline, and no `compare`', documentWith({ baseline: null, rows: [{ ...ROWS[0], before: null }] })],
])('no table for %s', (_, document) => {
  for (const report of Object.values(everyFormat(document))) expect(report).not.toContain('→');
});

test.each([
  ['a little more, by chance', figures(3000, 18), figures(100, 2), []],
  ['one error where there were none', figures(150, 0), figures(5, 1), []],
  ['two of two', figures(150, 0), figures(2, 2), [1]],
  ['a new route that fails', null, figures(4, 4), [1]],
  ['a wave of 4xx', figures(3000, 0, 30), figures(100, 0, 60), [2]],
  ['twice as slow', figures(3000, 0), figures(100, 0, 0, 200), [3]],
  ['twice as slow, by 4 ms', figures(3000, 0, 0, 4), figures(100, 0, 0, 8), []],
  ['one slow answer of three', figures(3000, 0), figures(3, 0, 0, 900), []],
  ['a route that is gone', figures(3000, 0), null, [0]],
])('what stands out: %s', (_, before, after, columns) => {
  const { lines } = comparisonViewOf(documentWith({ rows: [ROWS[0], { route: '/a', before, after }] }));
  expect(lines[1].cells.flatMap(({ isWorse }, index) => (isWorse ? index : []))).toEqual(columns);
});

test('a burst of the usual length does not stand out', () => {
  const { lines } = comparisonViewOf(documentWith({ baseline: { ...BASELINE, burst: 20 } }));
  expect(lines.map(({ cells }) => cells[1].isWorse)).toEqual([false, true, false]);
});

test.each([
  [
    { baseline: { ...BASELINE, origin: 'run', weak: 'it has only 600 requests' }, events: 2 },
    'Baseline (weak: it has only 600 requests): shop@1.9.0, the 1h to 2026-12-25 14:00 UTC, from the last verified run',
    'Errors here are failed requests; the tracker has 2 events',
  ],
  [
    { baseline: { ...BASELINE, origin: 'tracker', source: 'Sentry', releases: [] } },
    'Baseline: the 1h to 2026-12-25 14:00 UTC, from Sentry',
    "Errors are the tracker's events before, and failed requests after",
  ],
  [
    { baseline: { ...BASELINE, origin: 'alongside' } },
    'Baseline: shop@1.9.0, running beside this release, from access.log',
  ],
])('the captions, case %#', (settings, ...captions) => {
  expect(comparisonViewOf(documentWith(settings)).captions).toEqual(captions);
});

test('a long route loses its middle, and the table fits 100 columns', () => {
  const rows = [ROWS[0], { ...ROWS[1], route: `/api/${'v'.repeat(200)}/refund` }];
  const lines = comparisonText(documentWith({ rows }), unpainted);
  expect(Math.max(...lines.map(({ length }) => length))).toBe(98);
  expect(lines[2]).toMatch(/^\/api\/v+…v+\/refund {2}/);
});

test.each([
  ['text', '::error::\x1b[2J\n##[x]', '  : :error:: [2J # #[x]  '],
  ['markdown', '/|<b>[a](b)@me', '| /\\|&#60;b&#62;\\[a\\](b)@\u200bme |'],
  ['slack', '/<!channel>\n&', '• /&lt;!channel&gt; &amp;:'],
  ['junit', '/]]><a>]]>', '/]] ><a>]] >'],
  ['html', '/<img src="x">', '/&#60;img src=&#34;x&#34;&#62;'],
])('a route stays text in %s', (format, route, shown) => {
  expect(everyFormat(documentWith({ rows: [ROWS[0], { ...ROWS[1], route }] }))[format]).toContain(shown);
});

test("the run is drawn in steps as large as the baseline's, without what was taken back", () => {
  const totals = [
    [2000, 0, 0],
    [3000, 300, 0],
    [4000, 600, 2],
    [5000, 1200, 1],
    [6000, 1800, 4],
    [7000, 1810, 5],
  ].map(([at, requests, failed]) => ({ at, requests, failed, events: 0 }));
  const drawn = (baseline) => seriesOf({ baseline, rows: ROWS }, { totals });
  expect(drawn(BASELINE).after).toEqual([
    { from: 2000, until: 4000, requests: 600, bad: 1 },
    { from: 4000, until: 5000, requests: 600, bad: 0 },
    { from: 5000, until: 7000, requests: 610, bad: 4 },
  ]);
  expect(drawn({ ...BASELINE, origin: 'tracker' }).after.map(({ bad }) => bad)).toEqual([0, 0, 0]);
  expect(drawn(null)).toBeUndefined();
});
