// Fits the model of src/agents/hook/claim-model.ts to the labelled messages, and writes model/claims.json.
// The same messages always give the same file.
import { writeFileSync } from 'node:fs';
import { featuresOf } from '../dist/agents/hook/claim-model.js';
import { sentencesOf } from '../dist/agents/hook/sentences.js';
import { labelledMessages } from '../test/support/labelled-messages.mjs';

/** The rules were written for the first set, so its clauses are easier than fresh ones, and it weighs less. */
const SETS = { rules: 0.5, training: 1 };
const FEWEST_MESSAGES = 3;
const [L2_PENALTY, STEPS, STEP_SIZE, MOMENTUM] = [1 / 30, 1000, 0.002, 0.97];

const messages = Object.entries(SETS).flatMap(([name, importance]) =>
  labelledMessages(name).map(({ claim, text }) => ({ claim, importance, names: featuresOf(sentencesOf(text)) })),
);

const counts = new Map();
for (const name of messages.flatMap(({ names }) => names)) counts.set(name, (counts.get(name) ?? 0) + 1);
const kept = [...counts.keys()].filter((name) => counts.get(name) >= FEWEST_MESSAGES).sort();
const indexOf = new Map(kept.map((name, index) => [name, index]));
const rounded = (value) => Number(value.toFixed(2));
const rarity = kept.map((name) => rounded(1 + Math.log((1 + messages.length) / (1 + counts.get(name)))));

const rows = messages.map(({ claim, importance, names }) => {
  const indices = names.flatMap((name) => indexOf.get(name) ?? []);
  const length = Math.hypot(...indices.map((index) => rarity[index]));
  // The last weight is the bias.
  return {
    claim,
    importance,
    indices: [...indices, kept.length],
    values: [...indices.map((index) => rarity[index] / length), 1],
  };
});

const [weights, speed] = [new Float64Array(kept.length + 1), new Float64Array(kept.length + 1)];
for (let step = 0; step < STEPS; step += 1) {
  const slope = weights.map((weight) => L2_PENALTY * weight);
  for (const { claim, importance, indices, values } of rows) {
    const score = indices.reduce((sum, index, at) => sum + weights[index] * values[at], 0);
    const error = importance * (1 / (1 + Math.exp(-score)) - Number(claim));
    for (const [at, index] of indices.entries()) slope[index] += error * values[at];
  }
  for (const index of weights.keys()) {
    speed[index] = MOMENTUM * speed[index] - STEP_SIZE * slope[index];
    weights[index] += speed[index];
  }
}

const lines = kept.map((name, index) => `${JSON.stringify(name)}:[${rarity[index]},${rounded(weights[index])}]`);
writeFileSync(
  process.argv[2] ?? 'model/claims.json',
  `{"bias":${rounded(weights.at(-1))},"features":{\n${lines.join(',\n')}\n}}\n`,
);
console.log(`${kept.length} features from ${messages.length} messages`);
