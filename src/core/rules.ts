// The version of the rules. A stored run is judged under the version that it was made with, and under today's.
import type { Policy } from './policy.js';

export const RULES = 2;

/** Each rule that can change the outcome of a run made before it, with the version that introduced it. */
const INTRODUCED_IN = {
  /** Settling lasts all of `tracker.settle`, even if the sessions have caught up. */
  wholeSettle: 2,
  /** Bad sessions and accepted losses count as failed requests. */
  hiddenErrorsCount: 2,
  /** Once the test event is back, a query for errors or drops that has never found anything is a gap. */
  zeroNeedsControl: 2,
} as const;

export const applies = ({ rules }: Pick<Policy, 'rules'>, rule: keyof typeof INTRODUCED_IN): boolean =>
  rules >= INTRODUCED_IN[rule];
