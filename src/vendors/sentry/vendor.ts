import type { Tracker } from '../../kit/vendor.js';
import { releaseName, SCOPES, type SentryConfig, sentrySchema } from './config.js';

const BEACON =
  "Check the app's DSN. If it sends neither sessions nor traces, announce the release at start-up, after Sentry.init: " +
  "`import { beacon } from 'prodproof/beacon'; beacon(Sentry)`. In other SDKs, send one info message, " +
  'as in Python\'s `sentry_sdk.capture_message("release started", level="info")`.';

/** A term that says nothing about what kind of error an event is. */
const BROAD_TERM =
  /^((level|event\.type):\[?(\w+,)*error\b\S*|(release|environment|project):\S+|has:(release|title)|([\w.]+:)?"?\*+"?)$/i;

export const sentry: Tracker<'sentry', typeof sentrySchema> = {
  key: 'sentry',
  slot: 'tracker',
  schema: sentrySchema,
  variables: {
    SENTRY_URL: 'url',
    SENTRY_ORG: 'org',
    SENTRY_PROJECT: 'project',
    SENTRY_ENVIRONMENT: 'environment',
    SENTRY_DSN: 'dsn',
  },
  release: { variable: 'SENTRY_RELEASE', schema: releaseName },
  secrets: { token: 'SENTRY_AUTH_TOKEN', variables: ['SENTRY_DSN'], keys: ['dsn'], pattern: /sntry[a-z]_[\w+/=]+/g },
  required: ['org', 'project'],
  identify: ({ url, org, project = '', environment }) => ({ environment, project, scope: `${url} ${org} ${project}` }),
  hasSessions: true,
  advice: {
    releaseSetting: 'SENTRY_RELEASE',
    environmentSetting: "the app's SENTRY_ENVIRONMENT or tracker.sentry.environment",
    announceRelease: BEACON,
  },
  open: async (config, setup) => (await import('./sources.js')).sentrySources(config as SentryConfig, setup),
  diagnose: async (config, setup, policy) =>
    (await import('./diagnose.js')).examineSentry(config as SentryConfig, setup, policy),
  matchesEverything: (search) => search.split(/\s+/).every((term) => BROAD_TERM.test(term)),
  init: {
    flags: { org: "Sentry's organization", project: "Sentry's project", environment: "Sentry's environment" },
    steps: ({ org, project }, env) => [
      ...(org && project ? [] : ['Set SENTRY_ORG and SENTRY_PROJECT.']),
      ...(env.SENTRY_AUTH_TOKEN ? [] : [`Set SENTRY_AUTH_TOKEN to a token with ${SCOPES}.`]),
    ],
  },
};
