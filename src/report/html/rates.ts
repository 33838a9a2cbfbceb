// The baseline and this release side by side. Each has its own span of time, and both have one scale of rates.
import { totalOf } from '../../core/comparison/normal.js';
import { sumOf } from '../../core/numbers.js';
import type { Range } from '../../core/ranges.js';
import { duration, number } from '../../core/words.js';
import type { RateStep, Series } from '../comparison/series.js';
import { shortPercent } from '../comparison/view.js';
import { html, type Markup } from './markup.js';

const LABEL_HEIGHT = 22;
const HEADROOM = 1.1;
/** In percent of the page's width. */
const PANEL_WIDTH = 48.5;

interface Panel extends Range {
  name: 'before' | 'after';
  title: string;
  x: number;
  steps: RateStep[];
}

interface Plot {
  name: string;
  y: number;
  height: number;
  /** The top of the scale, where all is lower. */
  least: number;
  rateOf(steps: RateStep[]): number;
  show(rate: number): string;
}

function errorRate(steps: RateStep[]): number {
  const { requests, bad } = totalOf(steps);
  return bad / Math.max(1, requests);
}

const perSecond = (steps: RateStep[]): number =>
  (1000 * totalOf(steps).requests) /
  Math.max(
    1,
    sumOf(steps, ({ from, until }) => until - from),
  );

const PLOTS: Plot[] = [
  { name: 'Error rate', y: 20, height: 70, least: 0.001, rateOf: errorRate, show: shortPercent },
  {
    name: 'Requests',
    y: 118,
    height: 26,
    least: 0.001,
    rateOf: perSecond,
    show: (rate) => `${rate < 10 ? Number(rate.toPrecision(2)) : number(rate)}/s`,
  },
];
const BOTTOM = Math.max(...PLOTS.map(({ y, height }) => y + LABEL_HEIGHT + height));

const rounded = (value: number): number => Number(value.toFixed(2));

function bars(panel: Panel, plot: Plot, top: number): Markup[] {
  const x = (at: number): number => panel.x + (PANEL_WIDTH * (at - panel.from)) / Math.max(1, panel.until - panel.from);
  const floor = plot.y + LABEL_HEIGHT + plot.height;
  return panel.steps.map((step) => {
    const rate = plot.rateOf([step]);
    // A rate of zero keeps a hairline, which a time without requests does not have.
    const height = Math.max(1, rounded((plot.height * rate) / top));
    return html`<rect class="bar ${panel.name}" x="${rounded(x(step.from))}%" y="${rounded(floor - height)}" width="${rounded(x(step.until) - x(step.from))}%" height="${height}"><title>${plot.show(rate)}: ${number(step.bad)} of ${number(step.requests)} requests failed</title></rect>`;
  });
}

function plotOf(panels: Panel[], plot: Plot): Markup {
  const highest = Math.max(plot.least, ...panels.flatMap(({ steps }) => steps.map((step) => plot.rateOf([step]))));
  const top = HEADROOM * highest;
  const yOf = (rate: number): number => rounded(plot.y + LABEL_HEIGHT + plot.height * (1 - rate / top));
  const usual = yOf(plot.rateOf(panels[0]?.steps ?? []));
  const labels = panels.map(
    ({ x, steps }) =>
      html`<text x="${x}%" y="${plot.y + 14}">${plot.name} <tspan class="figure">${steps.length > 0 ? plot.show(plot.rateOf(steps)) : '–'}</tspan></text>`,
  );
  return html`<line class="grid" x1="0" x2="100%" y1="${yOf(highest)}" y2="${yOf(highest)}"/>${panels.map((panel) => bars(panel, plot, top))}
<line class="guide" x1="0" x2="100%" y1="${usual}" y2="${usual}"/>${labels}<text x="100%" y="${yOf(highest) - 3}" text-anchor="end">${plot.show(highest)}</text>\n`;
}

export function renderRates({ before, after }: Series, run: Range): Markup {
  const past = { from: before[0]?.from ?? 0, until: before.at(-1)?.until ?? 0 };
  const panels: Panel[] = [
    { ...past, name: 'before', title: 'Baseline', x: 0, steps: before },
    {
      ...run,
      from: Math.min(run.from, after[0]?.from ?? Infinity),
      name: 'after',
      title: 'This release',
      x: 100 - PANEL_WIDTH,
      steps: after,
    },
  ];
  const titles = panels.map(
    ({ title, x, from, until }) =>
      html`<text x="${x}%" y="12"><tspan class="figure">${title}</tspan><tspan dx="8">over ${duration(until - from)}</tspan></text>`,
  );
  return html`<svg class="rates" width="100%" height="${BOTTOM + 2}" role="img" aria-label="The rates of errors and of requests, of the baseline and of this release, on one scale. The dashed line is the baseline's mean.">${titles}${PLOTS.map((plot) => plotOf(panels, plot))}</svg>`;
}
