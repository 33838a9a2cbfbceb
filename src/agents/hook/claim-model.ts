// A logistic regression that tells claims about production from other passages. `scripts/train-claims.mjs` fits it.
import { createRequire } from 'node:module';
import { featuresOf } from './claim-features.js';

interface Model {
  bias: number;
  /** By feature: its inverse document frequency, and its weight. */
  features: Record<string, [rarity: number, weight: number]>;
}

const { bias, features }: Model = createRequire(import.meta.url)('../../../model/claims.json');

/** The log of the odds that these sentences claim that something works in production. */
export function claimScore(sentences: string[]): number {
  let [sum, squares] = [0, 0];
  for (const name of featuresOf(sentences)) {
    const [rarity, weight] = (Object.hasOwn(features, name) && features[name]) || [0, 0];
    sum += rarity * weight;
    squares += rarity ** 2;
  }
  return bias + (squares > 0 ? sum / Math.sqrt(squares) : 0);
}
