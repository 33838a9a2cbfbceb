// The table of before and after on the page.
import { type Cell, type ComparisonView, HEADINGS, TITLE } from '../comparison/view.js';
import { html, type Markup } from './markup.js';

const cellsOf = ({ before, after, isWorse }: Cell): Markup =>
  html`<td class="before">${before} →</td><td>${isWorse ? html`<strong title="Clearly worse than before">${after} ▲</strong>` : after}</td>`;

export function comparisonCard({ lines, captions }: ComparisonView): Markup {
  const rows = lines.map(({ name, cells }) => html`<tr><th scope="row">${name}</th>${cells.map(cellsOf)}</tr>\n`);
  return html`<h2>${TITLE}</h2><section><div class="wide"><table class="comparison">
<thead><tr><th>Route</th>${HEADINGS.map((heading) => html`<th colspan="2">${heading}</th>`)}</tr></thead>
<tbody>${rows}</tbody></table></div>${captions.map((caption) => html`<p class="faint">${caption}</p>`)}</section>`;
}
