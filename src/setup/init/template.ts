// A short config with comments. Every value goes through the YAML writer, so none can break out of its line.
import { stringify } from 'yaml';
import { containerNamed, DEFAULT_TRACKER, vendorsOf } from '../../config/vendors.js';
import { isProdName } from '../../core/environments.js';
import { plain } from '../../report/plain.js';
import type { Found } from './discover.js';
import type { Look } from './look.js';

export interface Answers {
  service?: string;
  url?: string;
  container?: string;
  /** Where the URL's answer names the release. */
  release?: Look['release'];
  /** The services to choose from, where the project's files do not say which is the app. */
  choices?: Found[];
  /** The value of each traffic vendor's flag, by its key. */
  traffic: Record<string, string | undefined>;
  /** What the source of traffic said about its counter, as keys of its section. */
  counter?: Record<string, string>;
  /** The tracker's section. */
  tracker: Record<string, string>;
}

export const URL_VARIABLE = 'PROBE_URL';

const flow = (value: unknown): string =>
  stringify(value, { collectionStyle: 'flow', lineWidth: 0, blockQuote: false }).trim();

function trafficLines({ traffic, counter, service, tracker }: Answers): string[] {
  const name = service ?? tracker.project ?? 'app';
  const vendors = vendorsOf('traffic');
  const chosen = vendors.find(({ key }) => traffic[key] !== undefined);
  if (chosen)
    return [`  ${chosen.key}: ${flow({ ...chosen.init.section(traffic[chosen.key] ?? '', name), ...counter })}`];
  return [
    "  # Without one of these, traffic is estimated from the tracker's sessions, and 5xx answers are not seen:",
    ...vendors.map(({ key, init }) => `  # ${key}: ${flow(init.section(init.example, name))}`),
  ];
}

function trackerLines({ tracker }: Answers): string[] {
  const { key, variables, required, secrets } = DEFAULT_TRACKER;
  const open = Object.keys(variables).filter((name) =>
    required.some((one) => variables[name] === one && !tracker[one]),
  );
  return [
    `  # The token comes from ${secrets.token}${open.length > 0 ? `, and the names from ${open.join(' and ')}` : ''}.`,
    `  ${key}: ${flow(tracker)}`,
  ];
}

function containerChoices({ choices = [] }: Answers): string[] {
  const entries =
    choices.length > 0
      ? choices.map(({ containers }) => flow(containers))
      : vendorsOf('platform').map(({ key, example }) => `${key}: ${flow(example)}`);
  return ['# containers:', ...entries.map((entry) => `#   - ${plain(entry)}`)];
}

export function renderConfig(answers: Answers, found: Found | undefined): string {
  const { service, container } = answers;
  const { environment } = answers.tracker;
  const containers = container ? containerNamed(container) : found?.containers;
  const lines = [
    '# Before a deploy: prodproof doctor. After it: prodproof verify --release NAME.',
    ...(service ? [`service: ${flow(service)}`] : []),
    ...(environment && !isProdName(environment)
      ? [`env: ${flow(environment)}  # what the records are evidence for`]
      : []),
    'probes:',
    `  - url: ${flow(answers.url ?? found?.url ?? `\${${URL_VARIABLE}}`)}  # use the address that your users do`,
    `    ${answers.release ? `release: ${flow(answers.release)}` : '# release: { header: x-release }'}  # shows that the new build answers, not the old one`,
    ...(containers
      ? [`containers:${container ? '' : `  # from ${plain(found?.origin ?? '')}`}`, `  - ${flow(containers)}`]
      : containerChoices(answers)),
    'traffic:',
    '  minRequests: 300  # zero errors in 300 requests bounds the rate below 1% at 95%',
    ...trafficLines(answers),
    'tracker:',
    ...trackerLines(answers),
    'compare: true  # errors, routes, 4xx answers and response times are held to those of the release before',
  ];
  return `${lines.join('\n')}\n`;
}
