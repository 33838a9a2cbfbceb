// What users got, by their own count, and the verdict that it calls for.

export const badShareOf = (answers) => answers.filter(({ status }) => status !== 200).length / answers.length;
const p95Of = (answers) => answers.map(({ ms }) => ms).sort((a, b) => a - b)[Math.floor(0.95 * answers.length)];

export const describeAnswers = (answers) =>
  `${answers.length} answers, ${(100 * badShareOf(answers)).toFixed(2)}% bad, p95 ${Math.round(p95Of(answers))} ms`;

/** The cases keep far from the limits, so one that lands between these rules proved nothing. */
export function rightVerdict(before, after) {
  const routes = [...new Set(after.map(({ path }) => path))].map((path) => after.filter((one) => one.path === path));
  const slowdown = p95Of(after) / p95Of(before);
  if (slowdown > 2 || routes.some((answers) => badShareOf(answers) === 1)) return 'failed';
  return slowdown < 1.5 && badShareOf(after) < badShareOf(before) + 0.005 ? 'verified' : 'too close to call';
}
