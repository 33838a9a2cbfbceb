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
  /** A check counts only from the present `live` on, a labelled request only inside the window, and each log by itself. */
  factsKeepTheirTime: 2,
  /** Time in which a probe's URL could not be reached does not count towards `stableFor`. */
  onlyWatchedTimeCounts: 2,
  /** Probes that keep missing are no pass, even if never three times in a row. */
  steadyMisses: 2,
  /** Probes that show nowhere under their own path are taken off the proxy's rule above it. */
  probesAreTheControl: 2,
  /** A route of `traffic.paths` that keeps failing fails the release, whatever the budget. */
  requiredRoutesMustWork: 2,
  /** One bad read, paperwork, errors of an earlier attempt and a release that was never deployed are no reason to roll back. */
  rollbackNeedsEvidence: 2,
  /** A probe that is redirected after `live` counts among the misses that can become steady. */
  redirectsAreMisses: 2,
  /** Zero replicas are no reason to roll back: controllers and autoscalers do that to healthy releases. */
  zeroReplicasAreNoFailure: 2,
  /** An OOM kill after `live` fails the release, even if the container lives on. */
  oomKillInside: 2,
  /** A release whose real requests mostly get a 4xx answer is unproven. */
  refusalsCount: 2,
  /** The label `2.0.0+3f9c1ab` on a request names the release `2.0.0`. */
  labelsMayNameBuild: 2,
  /** With sessions as the traffic, 5xx answers on spans can fail a budget. */
  spansCountInARate: 2,
  /** A required `human` check that is answered "no" is no pass. */
  noIsNoPass: 2,
  /** If late errors undo a rate, the run goes on from a count that it took while settling, and does not wait all over again. */
  settlingIsNotRepeated: 2,
} as const;

export const applies = ({ rules }: Pick<Policy, 'rules'>, rule: keyof typeof INTRODUCED_IN): boolean =>
  rules >= INTRODUCED_IN[rule];
