// The embedded tracker's event search and issue list.
import { iso } from '../core/words.js';
import type { Reply } from './serve.js';
import { firstOf, groupBy, lastOf, quantityOf, type TrackerData, type TrackerRow } from './tracker-data.js';
import { columnOf, matcher, paged, Refusal, select } from './tracker-query.js';

const MOST_FIELDS = 20;

type Functions = Record<string, (rows: TrackerRow[]) => unknown>;

/** The functions that each dataset has. Some revisions have `max(timestamp)` on spans, and this is one that has not. */
const FUNCTIONS: Record<'errors' | 'spans' | 'logs', Functions> = {
  errors: {
    'count()': quantityOf,
    'min(timestamp)': (rows) => iso(firstOf(rows)),
    'max(timestamp)': (rows) => iso(lastOf(rows)),
  },
  spans: { 'count()': quantityOf, 'count_sample()': (rows) => rows.length },
  logs: { 'count()': quantityOf, 'max(timestamp_precise)': (rows) => lastOf(rows) * 1e6 },
};

function sortRows(rows: Record<string, unknown>[], fields: string[], terms: string[]): void {
  for (const term of terms.toReversed()) {
    const key = term.replace(/^-/, '');
    // `issue` is selected under the alias `issue.id`.
    if (!fields.includes(key) || key === 'issue') throw new Refusal('Cannot sort by a field that is not selected.');
    const rank = (row: Record<string, unknown>): string => (row[key] ?? '') as string;
    rows.sort((a, b) => (Number(rank(a) > rank(b)) - Number(rank(a) < rank(b))) * (key === term ? 1 : -1));
  }
}

export function searchEvents(data: TrackerData, params: URLSearchParams): Reply {
  const dataset = (['errors', 'spans', 'logs'] as const).find((name) => name === params.get('dataset'));
  if (!dataset) throw new Refusal('dataset must be one of: errors, spans, logs');
  const [fields, functions] = [params.getAll('field'), FUNCTIONS[dataset]];
  if (fields.length === 0 || fields.length > MOST_FIELDS) throw new Refusal('Select between 1 and 20 fields.');
  const unknown = fields.find((field) => field.includes('(') && !functions[field]);
  if (unknown) throw new Refusal(`${unknown} is invalid on ${dataset}`);
  const plain = fields.filter((field) => !functions[field]);
  const both = plain.find((field) => fields.some((other) => other.includes(`(${field})`)));
  if (both) throw new Refusal(`A single field cannot be used both inside and outside a function: ${both}`);

  const found = select(data, dataset, params, params.get('query') ?? '');
  const stamped = plain.includes('timestamp') ? found.map((row) => ({ ...row, timestamp: iso(row.at) })) : found;
  const groups = plain.length < fields.length ? groupBy(stamped, plain) : stamped.map((row) => [row]);
  const rows = groups.map((group) =>
    Object.fromEntries(fields.map((field) => [field, functions[field]?.(group) ?? columnOf(group[0], field)])),
  );
  sortRows(rows, fields, params.getAll('sort'));
  const meta = { fields: Object.fromEntries(fields.map((field) => [field, 'string'])), dataset };
  return paged(rows, params, 'per_page', (page) => ({ data: page, meta }));
}

const seen = (rows: TrackerRow[]): { count: string; firstSeen: string; lastSeen: string } => ({
  count: String(quantityOf(rows)),
  firstSeen: iso(firstOf(rows)),
  lastSeen: iso(lastOf(rows)),
});

export function listIssues(data: TrackerData, params: URLSearchParams, pages: string): Reply {
  const query = params.get('query') ?? 'is:unresolved';
  const matches = matcher(query);
  const lives = new Map(groupBy(data.readable('errors'), ['issue']).map((rows) => [rows[0]?.issue, rows]));
  const issues = groupBy(select(data, 'errors', params, ''), ['issue']).flatMap((rows) => {
    const life = lives.get(rows[0]?.issue) ?? rows;
    const bornAt = firstOf(life);
    const born = life.find(({ at }) => at === bornAt);
    const hits = rows.filter((row) => matches({ ...row, is: 'unresolved', firstRelease: born?.release }));
    if (!born || hits.length === 0) return [];
    const id = String(born['issue.id']);
    return {
      ...{ id, shortId: born.issue, title: born.title, level: rows.at(-1)?.level, permalink: `${pages}${id}/` },
      ...{ status: 'unresolved', issueCategory: 'error', ...seen(rows), lifetime: seen(life) },
      filtered: /(^| )(?!is:|firstRelease:)\S+:/.test(query) ? seen(hits) : null,
    };
  });
  if (params.get('sort') === 'freq') issues.sort((a, b) => Number(b.count) - Number(a.count));
  return paged(issues, params, 'limit');
}
