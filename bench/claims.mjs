// Claim detection on the model-labelled messages. The held-out ones are never looked at while tuning, so only counts are printed.
import { readFileSync } from 'node:fs';
import { findClaim } from '../dist/agents/hook/claims.js';
import { report } from './support.mjs';

const read = (name) =>
  readFileSync(new URL(`../test/fixtures/claims/${name}.jsonl`, import.meta.url), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

for (const name of ['rules', 'training', 'held-out']) {
  const messages = read(name);
  const wrong = (claim) => {
    const all = messages.filter((message) => message.claim === claim);
    return `${all.filter(({ text }) => (findClaim(text) !== null) !== claim).length} of ${all.length}`;
  };
  report(`Claims, the set "${name}"`, `${wrong(true)} claims missed, ${wrong(false)} others blocked`);
}
