// A made-up past: the access log that the old release would have left.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BROWSER, logLine, NOISE_EVERY, OLD_RELEASE, pathOfVisit, usualAnswer } from './storefront.js';

export const PAST_SECONDS = 120;

export interface PastLog {
  path: string;
  remove(): void;
}

/** Numbers from 0 to 1 that look random, and are the same in every demo. */
function seededRandom(): () => number {
  const modulus = 2 ** 31 - 1;
  let state = 123_456_789;
  return () => {
    state = (state * 48_271) % modulus;
    return state / modulus;
  };
}

export function writePastLog(usersPerSecond: number): PastLog {
  const [random, from] = [seededRandom(), Date.now() - PAST_SECONDS * 1000];
  const lines = Array.from({ length: PAST_SECONDS * usersPerSecond }, (_, visit) => {
    const [at, path] = [from + (visit * 1000) / usersPerSecond, pathOfVisit(visit)];
    const answer = usualAnswer(path, visit, random() < 1 / NOISE_EVERY);
    return answer ? logLine({ ...answer, at, path, agent: BROWSER, release: OLD_RELEASE }) : '';
  });
  const folder = mkdtempSync(join(tmpdir(), 'prodproof-'));
  const path = join(folder, 'access.log');
  writeFileSync(path, lines.join(''));
  return { path, remove: () => rmSync(folder, { recursive: true, force: true }) };
}
