// The shop's usual day, for the scenarios that compare: where users go, and how the shop answers them.
export const OLD_RELEASE = 'shop@1.9.0';
export const BROWSER = 'Mozilla/5.0 (demo)';
/** One request in so many finds a backend busy, in every release. It is a prime, so that no route gets them all. */
export const NOISE_EVERY = 307;

/** `share` is of 200 visits. */
const ROUTES = [
  { path: '/products', share: 99, ms: 60 },
  { path: '/search', share: 50, ms: 110 },
  { path: '/cart', share: 30, ms: 45 },
  { path: '/checkout', share: 20, ms: 140 },
  { path: '/refund', share: 1, ms: 90 },
];
const VISITS = ROUTES.flatMap(({ path, share }) => Array<string>(share).fill(path));
/** It has no factor in common with the number of visits, so a round makes each once, well mixed. */
const STRIDE = 77;
const SOLD_OUT_EVERY = 41;

export interface Answer {
  status: number;
  ms: number;
}

export interface Logged extends Answer {
  at: number;
  path: string;
  agent: string;
  release: string;
}

export const pathOfVisit = (visit: number): string => VISITS[(visit * STRIDE) % VISITS.length] ?? '/';

/** Undefined for a path that users do not visit. */
export function usualAnswer(path: string, visit: number, isBackendBusy: boolean): Answer | undefined {
  const route = ROUTES.find((one) => one.path === path);
  const isSoldOut = path === '/products' && visit % SOLD_OUT_EVERY === 0;
  const spread = 0.6 + (0.8 * (visit % 17)) / 16;
  return route && { status: isBackendBusy ? 503 : isSoldOut ? 404 : 200, ms: route.ms * spread };
}

export const logLine = ({ at, path, status, ms, agent, release }: Logged): string =>
  `${JSON.stringify({ time: new Date(at), path, status, duration_ms: Math.round(ms), user_agent: agent, release })}\n`;
