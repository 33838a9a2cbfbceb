import { styleText } from 'node:util';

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
