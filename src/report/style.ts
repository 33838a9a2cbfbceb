// Colours, columns and checklists for a terminal.
import { styleText } from 'node:util';
import { plain } from './plain.js';

type Format = Parameters<typeof styleText>[0];

export type Paint = (format: Format, text: string) => string;

export const unpainted: Paint = (_, text) => text;

export function paintFor(stream: NodeJS.WriteStream): Paint {
  const { FORCE_COLOR } = process.env;
  const wanted = stream.isTTY ? stream.hasColors() : FORCE_COLOR !== undefined && FORCE_COLOR !== '0';
  return wanted ? (format, text) => styleText(format, text, { validateStream: false }) : unpainted;
}

const COLOURS: Record<string, Format> = {
  pass: 'green',
  verified: 'green',
  fail: 'red',
  failed: 'red',
  unproven: 'yellow',
  blocked: 'magenta',
};

export const colourOf = (status: string): Format => COLOURS[status] ?? 'dim';

/** Rows as aligned columns. `paint` gets each cell after it has been padded. */
export function columns(
  rows: string[][],
  paint: (cell: string, row: number, column: number) => string = (cell) => cell,
): string[] {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  return rows.map((row, index) =>
    row
      .map((cell, column) => paint(column < row.length - 1 ? cell.padEnd(widths[column] ?? 0) : cell, index, column))
      .join('  ')
      .trimEnd(),
  );
}

export interface Item {
  mark: string;
  topic: string;
  text: string;
  /** Lines below it, by their label. */
  details?: Record<string, string | undefined>;
}

const colourOfMark = (mark: string): 'green' | 'red' | 'yellow' =>
  /^ok$/i.test(mark) ? 'green' : /^(FAIL|FAKE|BROKEN)$/.test(mark) ? 'red' : 'yellow';

export function renderChecklist(items: Item[], paint: Paint): string {
  const widest = (pick: (item: Item) => string): number => Math.max(...items.map((item) => pick(item).length));
  const [marks, topics] = [widest(({ mark }) => mark), widest(({ topic }) => topic)];
  const lines = items.flatMap(({ mark, topic, text, details = {} }) => [
    `${paint(colourOfMark(mark), mark.padEnd(marks))}  ${plain(topic.padEnd(topics))}  ${plain(text)}`,
    ...Object.entries(details).flatMap(([label, value]) =>
      value ? `${' '.repeat(marks + topics + 4)}${label}: ${plain(value)}` : [],
    ),
  ]);
  return `${lines.join('\n')}\n`;
}
