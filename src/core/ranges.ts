/** From `from` up to, but not including, `until`. */
export interface Range {
  from: number;
  until: number;
}

export const since = (from: number): Range => ({ from, until: Infinity });
export const before = (until: number): Range => ({ from: -Infinity, until });

export const liesIn = (part: Range, whole: Range): boolean => part.from >= whole.from && part.until <= whole.until;
export const overlaps = (one: Range, other: Range): boolean => one.from < other.until && other.from < one.until;
