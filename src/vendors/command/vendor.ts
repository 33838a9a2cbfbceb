import type { Setup } from '../../kit/source.js';
import type { Tracker } from '../../kit/vendor.js';
import { answerSchema, type CommandConfig, commandSchema } from './config.js';
import type { Program } from './program.js';

const programOf = async (config: CommandConfig, setup: Setup): Promise<Program> =>
  new (await import('./program.js')).Program(config, setup);

export const command: Tracker<'command', typeof commandSchema> = {
  key: 'command',
  slot: 'tracker',
  schema: commandSchema,
  variables: {},
  secrets: { variables: [], keys: [] },
  commands: ['run', 'send'],
  jsonSchemas: { 'command.schema.json': { title: 'the answer of tracker.command', schema: answerSchema } },
  required: [],
  identify: ({ environment }) => ({ environment }),
  readsLogs: true,
  advice: {
    releaseSetting: 'release on its log records',
    environmentSetting: 'tracker.command.environment',
    announceRelease:
      'Have the app log one info record with its release when it starts, and the command report records of every level.',
    tellAge: 'Have the command say `"new": true` or `false` on each error',
  },
  open: async (config, setup) => (await import('./sources.js')).commandSources(await programOf(config, setup)),
  diagnose: async (config, setup, policy) =>
    (await import('./diagnose.js')).examineProgram(await programOf(config, setup), policy),
  proveErrors: async (config, setup) => (await import('./diagnose.js')).proveErrors(await programOf(config, setup)),
  init: {
    flags: {},
    choice: {
      flag: '--command <cmd>',
      help: "a shell command that prints the app's errors, in place of Sentry",
      section: (run, { environment }) => ({ run, ...(environment && { environment }) }),
    },
    steps: () => ['Have the app log one info record with its release when it starts.'],
  },
};
