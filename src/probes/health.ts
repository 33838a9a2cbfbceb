// Whether a health page says that the app is down. Only its overall verdict counts: a part may be optional.
import { isTree, jsonOf, type Tree } from '../kit/json.js';

const DOWN_WORDS =
  'down|out.of.service|unhealthy|error|fail|failed|failing|failure|critical|fatal|dead|ko|nok|red|false|offline|maintenance|' +
  'shutting.down|starting|unready|(?:service.)?unavailable|not.?(?:ok|ready|healthy|serving|alive)';
const DOWN = new RegExp(`^(?:${DOWN_WORDS})$`, 'i');
const LABEL = '(?:(?:status|health|state)\\s*[:=]\\s*)?';
const DOWN_TEXT = new RegExp(`^${LABEL}(?:${DOWN_WORDS})(?:[.!]?$|:| - )`, 'i');
const STARTS_DOWN = new RegExp(`^${LABEL}(?:${DOWN_WORDS})(?![\\w=-])(?! (?:count|rate))|^\\w+ check failed`, 'i');
const HEALTH_PATH = /health|(^|[/_.-])(live|ready|alive|status|ping|up|hc|heartbeat|liveness|readiness)z?($|[/_.-])/i;

/** The fields that hold the verdict, in lower case and without `_` or `-`. The second group counts only without the first. */
const VERDICT_FIELDS = [
  ['status', 'healthy', 'ishealthy', 'ok', 'overallstatus', 'healthstatus'],
  ['health', 'state', 'overall', 'outcome', 'result', 'up', 'alive', 'live', 'ready', 'success'],
];
const LONGEST_VERDICT_CHARS = 2000;

export const isHealthPage = ({ pathname }: URL): boolean => HEALTH_PATH.test(pathname);

function downField(document: Tree): string | undefined {
  const fields = Object.entries(document).filter(([, value]) => ['string', 'boolean'].includes(typeof value));
  const verdicts = VERDICT_FIELDS.map((names) =>
    fields.filter(([name]) => names.includes(name.toLowerCase().replace(/[_-]/g, ''))),
  ).find((found) => found.length > 0);
  const down = verdicts?.find(([, value]) => DOWN.test(String(value).trim()));
  return down && `${down[0]}: ${down[1]}`;
}

/** The words in which the body says that the app is down, if it does. */
export function downVerdictOf(text: string, url: URL): string | undefined {
  // JSON that was cut at the size limit still starts with its verdict.
  const data = jsonOf(text) ?? jsonOf(`${/^\s*\{\s*"\w+"\s*:\s*(?:"\w+"|false)/.exec(text)?.[0]}}`);
  // Outside a health page, an object with an id is a record, such as an order whose status is "failed".
  if (isTree(data)) return isHealthPage(url) || !Object.keys(data).some(isId) ? downField(data) : undefined;
  const isMarkup = /^\s*</.test(text);
  if (isMarkup && text.length > LONGEST_VERDICT_CHARS) return undefined;
  const start = (typeof data === 'string' ? data : text).slice(0, LONGEST_VERDICT_CHARS);
  const words = (isMarkup ? start.replace(/<head\b.*<\/head>|<[^>]*>/gis, ' ') : start).trim();
  const [line = ''] = words.split(/\r?\n/);
  return (isHealthPage(url) && !isMarkup ? STARTS_DOWN : DOWN_TEXT).test(isMarkup ? words : line) ? line : undefined;
}

const isId = (name: string): boolean => /^(_?id|uuid)$/i.test(name);
