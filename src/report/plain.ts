// Outside text stays text: it cannot move a cursor, start a line of its own, or become a command of a CI runner.

const CONTROLS = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]+/gu;

/** One line. GitHub and Azure runners obey `##[…]` and `##vso[…]` anywhere in a line, and GitHub `::` at its start. */
export const plain = (text: string): string =>
  text
    .replace(CONTROLS, ' ')
    .replace(/##(?=\w*\[)/g, '# #')
    .replace(/^(\s*):(?=:)/, '$1: ');

const escaped = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** JSON that is safe to print into a CI log, and parses to the same value. */
export const safeJson = (value: unknown, indent?: number): string =>
  JSON.stringify(value, null, indent).replace(
    /[\u007f-\u009f\u2028\u2029\u202a-\u202e\u2066-\u2069]|(?<=#)#(?=\w*\[)/g,
    escaped,
  );
