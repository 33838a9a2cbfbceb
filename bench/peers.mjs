// Two peers' rules, written from their descriptions. Each takes functions that give the next minute's rate of errors.

/** Flagger, as in its examples: a check each minute for at least 99% successes. Ten good ones promote, and five bad ones roll back. */
export function flagger(release) {
  let [good, bad] = [0, 0];
  while (good < 10 && bad < 5) {
    if (release() <= 0.01) good += 1;
    else bad += 1;
  }
  return { passed: good === 10, minutes: good + bad };
}

const SAMPLES = 50;
/** For Kayenta's two-sided interval of 98%. */
const Z = 2.326;

/**
 * Kayenta: a Mann-Whitney test on one-minute samples of the release and of a baseline beside it, 50 of each as its guide
 * advises. It fails if the interval of the shift lies above a band of a quarter of the shift's estimate.
 */
export function kayenta(release, baseline) {
  const [ours, theirs] = [release, baseline].map((next) => Array.from({ length: SAMPLES }, next));
  const shifts = ours.flatMap((one) => theirs.map((other) => one - other)).sort((a, b) => a - b);
  const spread = Math.sqrt((SAMPLES * SAMPLES * (2 * SAMPLES + 1)) / 12);
  const [lowest, estimate] = [shifts[Math.floor(shifts.length / 2 - Z * spread)], shifts[shifts.length / 2]];
  return { passed: !(lowest > 0.25 * Math.abs(estimate)), minutes: SAMPLES };
}
