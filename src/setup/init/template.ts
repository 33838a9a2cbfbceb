// A short config with comments. Every value goes through the YAML writer, so none can break out of its line.
import { stringify } from 'yaml';
import { isProdName } from '../../core/environments.js';
import { plain } from '../../report/plain.js';
import type { Discovery } from './discover.js';

export interface Answers {
  service?: string;
  url?: string;
  container?: string;
  metrics?: string;
  prometheus?: string;
  accessLog?: string;
  sentry: { url?: string; org?: string; project?: string; environment?: string };
}

export const URL_VARIABLE = 'PROBE_URL';

const flow = (value: unknown): string =>
  stringify(value, { collectionStyle: 'flow', lineWidth: 0, blockQuote: false }).trim();

function trafficLines({ metrics, prometheus, accessLog, service, sentry }: Answers): string[] {
  const selector = `http_requests_total{job=${JSON.stringify(service ?? sentry.project ?? 'app')}}`;
  if (metrics) return [`  metrics: ${flow({ urls: [metrics], counter: 'http_requests_total' })}`];
  if (prometheus) return [`  prometheus: ${flow({ url: prometheus, selector })}`];
  if (accessLog) return [`  accessLog: ${flow({ path: accessLog })}`];
  return [
    "  # Without one of these, traffic is estimated from Sentry's sessions, and 5xx answers are not seen:",
    '  # metrics: { urls: [http://localhost:9464/metrics], counter: http_requests_total }',
    `  # prometheus: ${flow({ url: 'http://prometheus:9090', selector })}`,
    '  # accessLog: { path: /var/log/nginx/access.log }',
  ];
}

export function renderConfig(answers: Answers, found: Discovery | undefined): string {
  const { service, container, sentry } = answers;
  const containers = container ? { docker: { name: container } } : found?.containers;
  const settings = Object.entries(sentry).filter(([, value]) => value);
  const lines = [
    '# Before a deploy: prodproof doctor. After it: prodproof verify --release NAME.',
    ...(service ? [`service: ${flow(service)}`] : []),
    ...(sentry.environment && !isProdName(sentry.environment)
      ? [`env: ${flow(sentry.environment)}  # what the records are evidence for`]
      : []),
    'probes:',
    `  - url: ${flow(answers.url ?? found?.url ?? `\${${URL_VARIABLE}}`)}  # use the address that your users do`,
    '    # release: { header: x-release }  # shows that the new build answers, not the old one',
    ...(containers
      ? [`containers:${container ? '' : `  # from ${plain(found?.origin ?? '')}`}`, `  - ${flow(containers)}`]
      : ['# containers:', '#   - docker: { name: shop }', '#   - kubernetes: { namespace: shop, deployment: web }']),
    'traffic:',
    '  minRequests: 300  # zero errors in 300 requests bounds the rate below 1% at 95%',
    ...trafficLines(answers),
    'tracker:',
    `  # The token comes from SENTRY_AUTH_TOKEN${sentry.org && sentry.project ? '' : ', and the names from SENTRY_ORG and SENTRY_PROJECT'}.`,
    `  sentry: ${flow(Object.fromEntries(settings))}`,
    '# errors: { budget: 1% }  # for a service that is never free of errors; doctor suggests one',
  ];
  return `${lines.join('\n')}\n`;
}
