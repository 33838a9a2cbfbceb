// The embedded tracker's two endpoints that answer in time buckets.

import { ceilTo, floorTo, MINUTE_MS } from '../core/numbers.js';
import { iso } from '../core/words.js';
import { parseDuration } from '../kit/values.js';
import type { Reply } from './serve.js';
import { groupBy, quantityOf, type TrackerData } from './tracker-data.js';
import { Refusal, rangeOf, select } from './tracker-query.js';

const MOST_BUCKETS = 1000;
/** Of a larger answer, Sentry keeps the largest groups. */
const MOST_POINTS = 5000;

const ENDPOINTS = {
  sessions: { field: 'sum(session)', groups: ['project', 'release', 'environment', 'session.status'] },
  outcomes: { field: 'sum(quantity)', groups: ['project', 'outcome', 'reason', 'category'] },
};

export function readSeries(data: TrackerData, dataset: keyof typeof ENDPOINTS, params: URLSearchParams): Reply {
  const { field, groups: allowed } = ENDPOINTS[dataset];
  const [columns, category] = [params.getAll('groupBy'), params.get('category')];
  const query = dataset === 'sessions' ? (params.get('query') ?? '') : category ? `category:${category}` : '';
  if (params.get('field') !== field) throw new Refusal(`Invalid field: "${params.get('field')}"`);
  if (columns.some((column) => !allowed.includes(column))) throw new Refusal('Invalid groupBy');
  if (/(?<!\\)\*/.test(query)) throw new Refusal('Invalid condition: wildcard search is not supported');
  if (dataset === 'outcomes' && !category && !columns.includes('category'))
    throw new Refusal('Query must have category as groupby or filter');

  const step = parseDuration(params.get('interval') ?? '1h');
  const [from, until] = rangeOf(params);
  // As in Sentry, the range is widened to whole intervals.
  const [start, end] = [floorTo(from, step), ceilTo(until, step)];
  if (step % MINUTE_MS !== 0) throw new Refusal('The interval has to be a multiple of the minimum interval.');
  if (end - start > MOST_BUCKETS * step)
    throw new Refusal('Your interval and date range would create too many results.');
  const starts = Array.from({ length: (end - start) / step }, (_, index) => start + index * step);
  const hasBuckets = dataset === 'sessions' || !columns.includes('project');
  const groups = groupBy(select(data, dataset, params, query, [start, end]), columns)
    .sort((a, b) => quantityOf(b) - quantityOf(a))
    .slice(0, hasBuckets ? Math.floor(MOST_POINTS / starts.length) : undefined)
    .map((rows) => {
      const counts = starts.map(() => 0);
      for (const { at, quantity } of rows) {
        const index = Math.floor((at - start) / step);
        counts[index] = (counts[index] ?? 0) + quantity;
      }
      const project = Number(data.projects.find(({ slug }) => slug === rows[0]?.project)?.id);
      const by = Object.fromEntries(
        columns.map((name) => [name, name === 'project' ? project : (rows[0]?.[name] ?? null)]),
      );
      return { by, totals: { [field]: quantityOf(rows) }, ...(hasBuckets && { series: { [field]: counts } }) };
    });
  return { body: { ...(hasBuckets && { intervals: starts.map(iso) }), groups } };
}
