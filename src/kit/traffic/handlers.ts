// Recognises health checks and scrapes that are counted under the name of a view or controller.
import { isIgnored } from '../../core/paths.js';
import type { Policy } from '../../core/policy.js';

const FILLER = /^(checks?|views?|controller|handler|endpoint|probe|api|main|home|index|show|get|status|django|json)$/;
const HEALTH = /^(health(z|checks?)?|liveness|readiness|livez|readyz|watchman)$/;
/** A real route can have one of these names too. */
const PERHAPS_HEALTH = /^(ping|ready|alive|heartbeat)$/;
const METRICS = /^(metrics|prometheus)$/;
const METRICS_PATH = /\/(metrics|prometheus)$/;

export type HandlerKind = 'health' | 'perhaps health' | 'metrics';

const wordsOf = (part: string): string[] =>
  part
    .replace(/(?<=[a-z])(?=[A-Z])/g, ' ')
    .toLowerCase()
    .split(/[^a-z]+/)
    .filter((word) => word !== '' && !FILLER.test(word));

/** Goes by the last part that says anything: `rails/health#show` is a health check, and `health:records` is none. */
export function kindOfHandler(name: string): HandlerKind | undefined {
  const words = name
    .split(/[.:#/]/)
    .map(wordsOf)
    .findLast((some) => some.length > 0);
  if (words?.every((word) => METRICS.test(word))) return 'metrics';
  if (!words?.every((word) => HEALTH.test(word) || PERHAPS_HEALTH.test(word))) return undefined;
  return words.some((word) => HEALTH.test(word)) ? 'health' : 'perhaps health';
}

/**
 * The ignored path that such a handler stands for. It is one that prodproof asks for where possible: its requests are
 * then known to be counted here, and are not taken off the users' as well.
 */
export function pathOfHandler(policy: Policy, name: string, kind: HandlerKind): string | undefined {
  const { ownPaths, ignorePaths } = policy.traffic;
  const fits = (path: string): boolean => METRICS_PATH.test(path) === (kind === 'metrics') && isIgnored(policy, path);
  const own = ownPaths.filter(fits);
  const alike = own.find((path) => name.toLowerCase().includes(path.slice(path.lastIndexOf('/') + 1).slice(0, 4)));
  return alike ?? own[0] ?? ignorePaths.find(fits);
}
