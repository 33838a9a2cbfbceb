// HTML in which every value is text unless it was made here, and the stylesheet of all pages.

export class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

type Part = Markup | string | number | false | null | undefined | Part[];

function sourceOf(part: Part): string {
  if (part instanceof Markup) return part.source;
  if (Array.isArray(part)) return part.map(sourceOf).join('');
  return part === false || part == null
    ? ''
    : String(part).replace(/[&<>"']|#(?=#)|:(?=:)|[^\P{Cc}\n\t]/gu, (char) => `&#${char.charCodeAt(0)};`);
}

export const html = (strings: TemplateStringsArray, ...parts: Part[]): Markup =>
  new Markup(strings.map((text, index) => text + sourceOf(parts[index])).join(''));

export const STYLE = new Markup(`
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1b1f24; --faint: #59636e; --rule: #d8dde3;
  --good: #1a7f37; --bad: #cf222e; --gap: #9a6700; --ask: #8250df; --data: #0969da; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0e1116; --card: #171b22; --ink: #e6edf3; --faint: #9aa4af; --rule: #30363d;
    --good: #3fb950; --bad: #ff6a69; --gap: #e3b341; --ask: #bc8cff; --data: #58a6ff; }
}
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 58rem; padding: 1rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
article + article, table + article { margin-top: 3rem; }
section, header { margin: 0 0 .75rem; padding: .8rem 1rem; background: var(--card); border: 1px solid var(--rule); border-radius: 8px; }
header { border-left: 6px solid var(--tone); }
h1 { margin: 0; font-size: 1.45rem; line-height: 1.25; }
h2 { margin: 1.2rem 0 .4rem; font-size: 1.05rem; }
h3 { margin: 0; font-size: 1rem; }
p, ul { margin: .3rem 0; }
a { color: var(--data); }
pre { margin: .3rem 0; padding: .5rem .7rem; background: var(--page); border-radius: 6px; font-size: .8rem; white-space: pre-wrap; }
pre.command { user-select: all; }
summary { cursor: pointer; }
table { width: 100%; border-collapse: collapse; font-size: .87rem; }
th, td { padding: .15rem .8rem .15rem 0; text-align: left; vertical-align: top; }
th { color: var(--faint); font-weight: 400; white-space: nowrap; }
.facts th { width: 1%; }
.wide { overflow-x: auto; }
.comparison { font-variant-numeric: tabular-nums; }
.comparison td { padding-right: .3rem; white-space: nowrap; }
.comparison thead th + th { text-align: center; }
.comparison tbody tr { border-top: 1px solid var(--rule); }
.comparison tbody th { min-width: 7rem; color: var(--ink); white-space: normal; }
.comparison tbody tr:first-child th { font-weight: 600; }
.comparison .before { padding-left: .6rem; color: var(--faint); text-align: right; }
.comparison strong, .label { color: var(--tone); }
@media (max-width: 40rem) {
  .comparison tr { display: grid; grid-template-columns: repeat(var(--columns), minmax(0, 1fr)); font-size: .68rem; }
  .comparison thead th:first-child { display: none; }
  .comparison thead th + th { padding-right: 0; text-align: left; }
  .comparison tbody th { grid-area: 1 / 1 / 2 / -1; }
  .comparison td { grid-row: 3; padding-top: 0; white-space: normal; }
  .comparison .before { grid-row: 2; padding: 0; text-align: left; }
}
.faint, summary { color: var(--faint); font-size: .87rem; }
.status { color: var(--tone); font-weight: 700; text-transform: uppercase; white-space: nowrap; }
h1 .status { text-transform: none; white-space: normal; }
h3 .status { display: inline-block; min-width: 6.2em; font-size: .8rem; }
.skipped, .advisory { --tone: var(--faint); }
.good, .pass, .verified { --tone: var(--good); }
.bad, .fail, .failed { --tone: var(--bad); }
.gap, .unproven { --tone: var(--gap); }
.blocked { --tone: var(--ask); }
svg { display: block; overflow: visible; font-size: 12px; }
svg text { fill: var(--faint); stroke: var(--card); stroke-width: 4px; paint-order: stroke; }
svg .bar { shape-rendering: crispEdges; }
svg .bar.before { fill: var(--faint); opacity: .5; }
svg .bar.after { fill: var(--data); opacity: .75; }
svg .bar.fault { fill: var(--tone); opacity: .85; }
svg .band { fill: var(--gap); opacity: .14; }
svg .band-name { fill: var(--gap); stroke: none; font-weight: 600; }
svg .name, svg .figure { fill: var(--ink); font-weight: 600; }
svg .mark { fill: var(--tone); stroke: var(--card); stroke-width: 1px; }
svg .track { fill: var(--rule); }
svg .guide { stroke: var(--faint); stroke-dasharray: 4 4; }
svg .grid { stroke: var(--rule); }
svg .area { fill: var(--data); opacity: .16; }
svg .curve { fill: none; stroke: var(--data); stroke-width: 2px; vector-effect: non-scaling-stroke; }
`);
