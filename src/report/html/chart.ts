// The timeline as inline SVG. Across, everything is in percent, so it fits a phone while its text keeps its size.
import type { ProofDocument } from '../../core/document.js';
import { clip, duration, number } from '../../core/words.js';
import type { Lane, Moment, Timeline } from '../timeline.js';
import { html, type Markup } from './markup.js';

const LANE_HEIGHT = 40;
const PLOT_HEIGHT = 76;
const TOP = 18;
const MOST_MARKS = 400;
const TICKS_MS = [
  500, 1000, 2000, 5000, 10_000, 30_000, 60_000, 120_000, 300_000, 600_000, 1_800_000, 3_600_000, 21_600_000,
];
const TONES = ['bad', 'gap', 'good'];

/** Each lane's name, and what it says when nothing happened in it. */
const LANES: [Lane, name: string, empty: string][] = [
  ['probes', 'Probes', 'no answer'],
  ['containers', 'Containers', 'not watched'],
  ['traffic', 'Real requests', ''],
  ['tag', 'Release tag', 'never seen'],
  ['canary', 'Test event', 'not sent'],
  ['errors', 'Errors', 'none seen under this release'],
];

type Scale = (at: number) => number;

const thinned = <Item>(items: Item[]): Item[] =>
  items.filter((_, index) => index % Math.ceil(items.length / MOST_MARKS) === 0 || index === items.length - 1);

/** A bar from each change to the next, in the worst tone of the lane's sources at that time. */
function bars(moments: Moment[], x: Scale, y: number): Markup[] {
  const current = new Map<string, string>();
  const states = thinned(
    moments.map((moment) => {
      current.set(moment.key, moment.tone);
      return { ...moment, worst: TONES.find((tone) => [...current.values()].includes(tone)) };
    }),
  );
  const bar = states.map(({ at, worst, text }, index) => {
    const width = Math.max(0, x(states[index + 1]?.at ?? Infinity) - x(at));
    return html`<rect class="mark ${worst}" x="${x(at)}%" y="${y}" width="${width.toFixed(2)}%" height="8" rx="2"><title>${text}</title></rect>`;
  });
  return [
    ...bar,
    ...states.map(
      ({ at, tone, text }) =>
        html`<circle class="mark ${tone}" cx="${x(at)}%" cy="${y + 4}" r="6"><title>${text}</title></circle>`,
    ),
  ];
}

function plot({ traffic, minRequests }: Timeline, x: Scale, y: number): Markup {
  const most = 1.08 * traffic.reduce((top, [, count]) => Math.max(top, count), minRequests);
  const height = (count: number): number => Number((100 - (100 * count) / most).toFixed(2));
  const curve = `M0 100${thinned(traffic)
    .map(([at, count]) => `H${x(at)}V${height(count)}`)
    .join('')}H100`;
  const minimum = y + (PLOT_HEIGHT * height(minRequests)) / 100;
  return html`<svg y="${y}" width="100%" height="${PLOT_HEIGHT}" viewBox="0 0 100 100" preserveAspectRatio="none"><path class="area" d="${curve}V100Z"/><path class="curve" d="${curve}"/></svg>
<line class="guide" x1="0" x2="100%" y1="${minimum}" y2="${minimum}"/><text x="0" y="${minimum + 14}">minimum ${number(minRequests)}</text>`;
}

/** The criteria whose skipping leaves a lane with nothing to show. */
const NEEDS: Partial<Record<Lane, string>> = { probes: 'url', tag: 'tracker', canary: 'tracker' };

export function renderChart(timeline: Timeline, document: ProofDocument): Markup {
  const { start, end, live, moments, traffic, minRequests } = timeline;
  const isSkipped = (lane: Lane): boolean =>
    document.criteria.some(({ id, status }) => id === NEEDS[lane] && status === 'skipped');
  const spanMs = Math.max(1, end - start);
  const x: Scale = (at) => Number(Math.min(100, Math.max(0, (100 * (at - start)) / spanMs)).toFixed(2));
  let y = TOP;
  const lanes = LANES.filter(([lane]) => !isSkipped(lane)).map(([lane, name, empty]) => {
    const top = y;
    y += lane === 'traffic' ? PLOT_HEIGHT + 28 : LANE_HEIGHT;
    const own = moments.filter((moment) => moment.lane === lane);
    const said =
      lane === 'traffic'
        ? `${number(traffic.at(-1)?.[1] ?? 0)}, of ${number(minRequests)} needed`
        : (own.at(-1)?.brief ?? empty);
    const body =
      lane === 'traffic'
        ? plot(timeline, x, top + 20)
        : html`<rect class="track" y="${top + 23}" width="100%" height="2"/>${bars(own, x, top + 20)}`;
    return html`${body}<text y="${top + 12}"><tspan class="name">${name}</tspan><tspan dx="8">${clip(said, 34)}</tspan></text>\n`;
  });
  const stepMs = TICKS_MS.find((ms) => spanMs / ms <= 6) ?? spanMs;
  const ticks = Array.from({ length: Math.floor(spanMs / stepMs) + 1 }, (_, index) => {
    const at = x(start + index * stepMs);
    const anchor = index === 0 ? 'start' : at > 95 ? 'end' : 'middle';
    return html`<line class="grid" x1="${at}%" x2="${at}%" y1="${TOP}" y2="${y}"/><text x="${at}%" y="${y + 14}" text-anchor="${anchor}">${index === 0 ? '0' : duration(index * stepMs)}</text>`;
  });
  const liveLine =
    live !== null &&
    html`<line class="guide" x1="${x(live)}%" x2="${x(live)}%" y1="12" y2="${y}"/><text x="${x(live)}%" y="8" text-anchor="middle">live</text>`;
  return html`<svg width="100%" height="${y + 20}" role="img" aria-label="The run over time. The same events are listed below it.">${ticks}${liveLine}${lanes}</svg>`;
}
