// The table of before and after in words, for every format to lay out.
import { type BeforeAndAfter, beforeAndAfterIn, type Figures, type TableRow } from '../../core/comparison/table.js';
import type { Criterion, ProofDocument } from '../../core/document.js';
import { duration, list, number, percent, plural } from '../../core/words.js';
import { hasMore4xx, hasMoreErrors, hasVanished, isSlower, type Yardstick } from './worse.js';

export const TITLE = 'Before → after';
export const HEADINGS = ['Requests', 'Errors', '4xx', 'p95'];
const UNKNOWN = '–';
const WHOLE_SERVICE = 'All requests';

export interface Cell {
  before: string;
  after: string;
  isWorse: boolean;
}

export interface Line {
  /** Outside text, unless it is the whole service. */
  name: string;
  /** One for each of the headings. */
  cells: Cell[];
}

export interface ComparisonView {
  lines: Line[];
  /** Where the baseline is from, and how to read the table. They hold outside text. */
  captions: string[];
}

/** Two digits keep a column narrow, but would round 99.6% up to all. */
export const shortPercent = (share: number): string => percent(share < 0.1 ? Number(share.toPrecision(2)) : share);

const shareOf = (count: number | null, { requests }: Figures): string =>
  count === null || requests === 0 ? UNKNOWN : shortPercent(count / requests);

function lineOf(row: TableRow, yardstick: Yardstick): Line {
  const cell = (isWorse: boolean, show: (figures: Figures) => string): Cell => ({
    before: row.before ? show(row.before) : UNKNOWN,
    after: row.after ? show(row.after) : UNKNOWN,
    isWorse,
  });
  const errors = cell(hasMoreErrors(row, yardstick), (one) => shareOf(one.errors, one));
  return {
    name: row.route ?? WHOLE_SERVICE,
    cells: [
      cell(hasVanished(row), ({ requests }) => number(requests)),
      row.after?.errors ? { ...errors, after: `${errors.after} (${number(row.after.errors)})` } : errors,
      cell(hasMore4xx(row), (one) => shareOf(one.client_errors, one)),
      cell(isSlower(row, yardstick), ({ p95_ms }) => (p95_ms === null ? UNKNOWN : duration(p95_ms))),
    ],
  };
}

/** For example "Baseline: shop@1.9.0, the 1h to 2026-12-25 14:10 UTC, from access.log". */
function describeBaseline({ baseline }: BeforeAndAfter): string {
  if (!baseline) return 'Baseline: none';
  const { origin, source, releases, from, until, weak } = baseline;
  const span = `the ${duration(Date.parse(until) - Date.parse(from))} to ${until.slice(0, 16).replace('T', ' ')} UTC`;
  const parts = [
    list(releases),
    origin === 'alongside' ? 'running beside this release' : span,
    `from ${origin === 'run' ? 'the last verified run' : source}`,
  ];
  return `Baseline${weak ? ` (weak: ${weak})` : ''}: ${parts.filter(Boolean).join(', ')}`;
}

/** Says what counts as an error, where a reader could take it for something else. */
function describeErrors({ baseline, rows: [service] }: BeforeAndAfter, events: unknown): string[] {
  if (service?.after?.client_errors == null) return [];
  if (baseline?.origin === 'tracker') return ["Errors are the tracker's events before, and failed requests after"];
  return typeof events === 'number' && events > 0
    ? [`Errors here are failed requests; the tracker has ${plural(events, 'event')}`]
    : [];
}

/** Ties the table's count to the one that the rest of a verified report gives. */
function describeRequests({ after }: TableRow, { evidence }: Criterion): string[] {
  const good = evidence.requests;
  return typeof good === 'number' && after?.client_errors != null && after.requests > good
    ? [`Requests here are the ${number(good)} good ones, plus errors and 4xx answers`]
    : [];
}

const criterionOf = ({ criteria }: ProofDocument, id: string): Criterion | undefined =>
  criteria.find((one) => one.id === id);

/** Undefined where there is nothing to compare, and nobody asked to. */
export function comparisonViewOf(document: ProofDocument): ComparisonView | undefined {
  const [table, errors] = [beforeAndAfterIn(document), criterionOf(document, 'errors')];
  const [service] = table?.rows ?? [];
  if (!table || !service || !(table.baseline || (table.compare && service.after))) return undefined;
  const traffic = document.outcome === 'verified' ? criterionOf(document, 'traffic') : undefined;
  const allowed = criterionOf(document, 'latency')?.evidence.allowed_p95_ms;
  const yardstick: Yardstick = {
    service: service.before,
    burst: table.baseline?.burst ?? 1,
    allowedP95Ms: typeof allowed === 'number' ? allowed : null,
  };
  return {
    lines: table.rows.map((row) => lineOf(row, yardstick)),
    captions: [
      describeBaseline(table),
      ...(traffic ? describeRequests(service, traffic) : []),
      ...describeErrors(table, errors?.evidence.events),
    ],
  };
}

/** Whether a criterion's note says what the table's caption does. */
export const repeatsCaption = (note: string): boolean => note.startsWith('The baseline is ');
