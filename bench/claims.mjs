// Claim detection on the model-labelled messages. The held-out ones are never looked at while tuning, so only counts are printed.
import { readFileSync } from 'node:fs';
import { findClaim } from '../dist/agents/hook/claims.js';
import { report } from './support.mjs';

for (const name of ['tuning', 'held-out']) {
  const messages = readFileSync(new URL(`../test/fixtures/claims/${name}.jsonl`, import.meta.url), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const wrong = (claim) => {
    const all = messages.filter((message) => message.claim === claim);
    return `${all.filter(({ text }) => (findClaim(text) !== null) !== claim).length} of ${all.length}`;
  };
  report(`Claims, ${name} messages`, `${wrong(true)} claims missed, ${wrong(false)} others blocked`);
}
