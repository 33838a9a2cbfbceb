/** From `from` up to, but not including, `until`. */
export interface Range {
  from: number;
  until: number;
}

export const since = (from: number): Range => ({ from, until: Infinity });
export const before = (until: number): Range => ({ from: -Infinity, until });

export const liesIn = (part: Range, whole: Range): boolean => part.from >= whole.from && part.until <= whole.until;
export const overlaps = (one: Range, other: Range): boolean => one.from < other.until && other.from < one.until;

/** Ranges in order that do not touch, with one more joined in. */
export function addRange(ranges: Range[], added: Range): Range[] {
  const touching = ranges.filter(({ from, until }) => from <= added.until && added.from <= until);
  const joined = {
    from: Math.min(added.from, ...touching.map(({ from }) => from)),
    until: Math.max(added.until, ...touching.map(({ until }) => until)),
  };
  return [...ranges.filter((one) => !touching.includes(one)), joined].sort((a, b) => a.from - b.from);
}

/** The moment `ms` after `start`, if the time in `leftOut` does not count. */
export function afterSkipping(leftOut: Range[], start: number, ms: number): number {
  let end = start + ms;
  for (const { from, until } of leftOut) if (from < end && until > start) end += until - Math.max(from, start);
  return end;
}
