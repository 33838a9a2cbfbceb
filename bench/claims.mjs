// Claim detection on the model-labelled messages. The held-out ones are never looked at while tuning, so only counts are printed.
import { readFileSync } from 'node:fs';
import { findClaim } from '../dist/agents/hook/claims.js';
import { report } from './support.mjs';

const read = (name) =>
  readFileSync(new URL(`../test/fixtures/claims/${name}.jsonl`, import.meta.url), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

// The rules have been tuned on the first held-out set too.
for (const [name, files] of [
  ['tuning', ['tuning', 'held-out', 'tuning-2']],
  ['held-out', ['held-out-2']],
]) {
  const messages = files.flatMap(read);
  const wrong = (claim) => {
    const all = messages.filter((message) => message.claim === claim);
    return `${all.filter(({ text }) => (findClaim(text) !== null) !== claim).length} of ${all.length}`;
  };
  report(`Claims, ${name} messages`, `${wrong(true)} claims missed, ${wrong(false)} others blocked`);
}
