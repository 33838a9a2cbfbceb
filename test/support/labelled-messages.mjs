import { readFileSync } from 'node:fs';

/** One of the sets in test/fixtures/claims, as `{ text, claim }`. */
export const labelledMessages = (name) =>
  readFileSync(new URL(`../fixtures/claims/${name}.jsonl`, import.meta.url), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
