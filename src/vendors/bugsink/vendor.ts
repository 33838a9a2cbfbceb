import type { Setup } from '../../kit/source.js';
import type { Tracker } from '../../kit/vendor.js';
import type { BugsinkApi } from './api.js';
import { type BugsinkConfig, bugsinkSchema, CREDENTIALS, TOKEN_VARIABLE } from './config.js';

const BEACON =
  "Check the app's DSN. Bugsink keeps no sessions or traces, so announce the release at start-up, after Sentry.init: " +
  "`import { beacon } from 'prodproof/beacon'; beacon(Sentry)`. In other SDKs, send one info message, " +
  'as in Python\'s `sentry_sdk.capture_message("release started", level="info")`.';

const apiOf = async (config: object, setup: Setup): Promise<BugsinkApi> =>
  new (await import('./api.js')).BugsinkApi(config as BugsinkConfig, setup);

export const bugsink: Tracker<'bugsink', typeof bugsinkSchema> = {
  key: 'bugsink',
  slot: 'tracker',
  schema: bugsinkSchema,
  variables: { BUGSINK_URL: 'url', BUGSINK_PROJECT: 'project' },
  secrets: { token: TOKEN_VARIABLE, variables: [], keys: [] },
  required: ['url', 'project'],
  identify: ({ url, project, environment }) => ({ environment, project, scope: `${url} ${project}` }),
  advice: {
    releaseSetting: 'SENTRY_RELEASE',
    environmentSetting: "the app's SENTRY_ENVIRONMENT or tracker.bugsink.environment",
    announceRelease: BEACON,
    tellAge: 'Look at these errors in Bugsink',
  },
  open: async (config, setup) => (await import('./sources.js')).bugsinkSources(await apiOf(config, setup)),
  diagnose: async (config, setup, policy) =>
    (await import('./diagnose.js')).examineBugsink(await apiOf(config, setup), policy),
  init: {
    flags: {},
    choice: {
      flag: '--bugsink <url>',
      help: 'a Bugsink server, in place of Sentry; takes --project and --environment',
      section: (url, { project, service, environment }) => ({ url, project: project ?? service, environment }),
    },
    steps: ({ project }, env) => [
      ...(project || env.BUGSINK_PROJECT ? [] : ['Set BUGSINK_PROJECT.']),
      ...(env[TOKEN_VARIABLE] ? [] : [`Put ${CREDENTIALS}.`]),
      'Have the app send an info message when it starts, with prodproof/beacon or by hand.',
    ],
  },
};
