// Claim detection on the model-labelled messages. The held-out ones are never looked at while tuning, so only counts are printed.

import { findClaim } from '../dist/agents/hook/claims.js';
import { labelledMessages } from '../test/support/labelled-messages.mjs';
import { report } from './support.mjs';

for (const name of ['rules', 'training', 'held-out']) {
  const messages = labelledMessages(name);
  const wrong = (claim) => {
    const all = messages.filter((message) => message.claim === claim);
    return `${all.filter(({ text }) => (findClaim(text) !== null) !== claim).length} of ${all.length}`;
  };
  report(`Claims, the set "${name}"`, `${wrong(true)} claims missed, ${wrong(false)} others blocked`);
}
