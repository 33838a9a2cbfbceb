import { existsSync, writeFileSync } from 'node:fs';
import { parseConfigText } from '../config/file.js';
import { loadConfig } from '../config/load.js';
import type { ConfigInput } from '../config/schema.js';
import { messageOf, UsageError } from '../kit/usage-error.js';
import { plain } from '../report/plain.js';
import { discover } from '../setup/init/discover.js';
import { type Answers, renderConfig, URL_VARIABLE } from '../setup/init/template.js';
import { DEFAULT_CONFIGS, NO_RELEASE } from './configs.js';

export interface InitFlags extends Omit<Answers, 'sentry'> {
  config?: string;
  org?: string;
  project?: string;
  environment?: string;
}

export async function initCommand({ config, org, project, environment, ...flags }: InitFlags): Promise<number> {
  const file = config ?? DEFAULT_CONFIGS.find((name) => existsSync(name)) ?? 'prodproof.yaml';
  if (existsSync(file))
    throw new UsageError(`${file} exists already, and init never overwrites. Name another file with --config`);
  if (/\.json$/i.test(file)) throw new UsageError('init writes YAML with comments, so name a .yaml file');
  const { env } = process;
  const sentry = {
    url: env.SENTRY_URL,
    org: org ?? env.SENTRY_ORG,
    project: project ?? env.SENTRY_PROJECT,
    environment: environment ?? env.SENTRY_ENVIRONMENT,
  };
  const found = await discover('.', flags.service);
  const text = renderConfig({ ...flags, sentry }, found);

  // What is written must load, once the variables that it leaves open are set.
  const open = {
    ...env,
    SENTRY_ORG: 'org',
    SENTRY_PROJECT: 'project',
    SENTRY_RELEASE: NO_RELEASE,
    [URL_VARIABLE]: 'https://example.com',
  };
  const { secrets } = await loadConfig(parseConfigText(text, file).tree as ConfigInput, { env: open });
  if (secrets.hide(text) !== text)
    throw new UsageError(
      'a URL has a secret in it. Write ${NAME} in its place, in single quotes, and set NAME when you run prodproof',
    );
  try {
    writeFileSync(file, text, { flag: 'wx' });
  } catch (error) {
    throw new UsageError(`cannot write ${file}: ${messageOf(error)}`);
  }
  const steps = [
    ...(text.includes(URL_VARIABLE) ? [`Put the URL to probe into ${file}.`] : []),
    ...(sentry.org && sentry.project ? [] : ['Set SENTRY_ORG and SENTRY_PROJECT.']),
    ...(env.SENTRY_AUTH_TOKEN ? [] : ['Set SENTRY_AUTH_TOKEN to a token with org:read, project:read and event:read.']),
    `Run: prodproof doctor${config ? ` --config ${config}` : ''}`,
  ];
  process.stdout.write(
    `${plain(`Wrote ${file}${found && !flags.container ? `, with the service in ${found.origin}` : ''}. Next:`)}\n${steps.map((step) => `  - ${plain(step)}\n`).join('')}`,
  );
  return 0;
}
