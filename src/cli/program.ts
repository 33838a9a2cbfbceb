// The commands and their flags. Each command's code is loaded only when it runs.
import { Argument, Command, CommanderError, Option } from 'commander';
import { SCENARIO_NAMES } from '../demo/scenarios.js';
import { DEFAULT_OUT } from '../store/layout.js';
import { VERSION } from '../version.js';
import { EXIT } from './exit.js';

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];
const examples = (...lines: string[]): string => `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;

export async function runProgram(argv: string[]): Promise<number> {
  let code = 0;
  const finish = async (result: Promise<number>): Promise<void> => {
    code = await result;
  };
  const program = new Command('prodproof')
    .description('Turns "it works in prod" into evidence, or says exactly what is missing.')
    .version(VERSION)
    .exitOverride()
    .addHelpText('after', examples('prodproof demo', 'prodproof verify --release shop@2.0.0'));

  program
    .command('verify')
    .description('Prove that a release works, or write the gap report')
    .option('--release <name>', 'the release, exactly as the app tags it (default: SENTRY_RELEASE)')
    .option('--config <path>', 'a config file (default: prodproof.yaml)', collect)
    .option('--url <url>', "probe this URL, in place of the config's probes; repeatable", collect)
    .option('--container <name>', "watch this Docker container, in place of the config's; repeatable", collect)
    .option('--min-requests <count>', 'real requests that the release must serve (default: 300)')
    .option('--since <time>', 'where the window opens: a time with its zone, or a duration ago')
    .option('--timeout <duration>', 'give up after this long (default: 15m)')
    .option('--env <name>', 'what the record is evidence for (default: prod)')
    .option('--service <name>', "the service's name in the ledger (default: the Sentry project)")
    .option('--task <text>', "the document's task")
    .option('--claim <text>', "the document's claim")
    .option('--commit <ref>', 'the commit that the record is about (default: HEAD)')
    .option('--out <folder>', 'where records go', DEFAULT_OUT)
    .option('--json', 'print each document on stdout, on one line')
    .addHelpText(
      'after',
      `\nExit codes: 0 verified, 3 unproven, 4 blocked, 5 failed; 2 wrong usage, 1 prodproof itself broke.\n${examples(
        'prodproof verify --release shop@2.0.0',
        'prodproof verify --release shop@2.0.0 --url https://shop.example.com/healthz --container shop',
      )}`,
    )
    .action(async (flags) => finish((await import('./verify.js')).verifyCommand(flags)));

  program
    .command('demo')
    .description('Verify a real app on this machine; no account or Docker needed')
    .addArgument(new Argument('[scenario]', 'what the deploy does').choices(SCENARIO_NAMES).default('healthy'))
    .option('--out <folder>', 'where records go', DEFAULT_OUT)
    .option('--json', 'print the document on stdout, on one line')
    .addHelpText('after', examples('prodproof demo', 'prodproof demo stale-tag'))
    .action(async (scenario, flags) => finish((await import('./demo.js')).demoCommand(scenario, flags)));

  program
    .command('init')
    .description('Write a short config from flags, the SENTRY_ variables and a Compose file or manifest')
    .option('--url <url>', 'the URL to probe')
    .option('--service <name>', 'the service, and which Compose service or workload to take')
    .option('--container <name>', 'a Docker container to watch')
    .addOption(new Option('--metrics <url>', "the app's metrics page").conflicts(['prometheus', 'accessLog']))
    .addOption(new Option('--prometheus <url>', 'a Prometheus that scrapes the app').conflicts('accessLog'))
    .option('--access-log <path>', 'an access log on this machine')
    .option('--org <slug>', "Sentry's organization (default: SENTRY_ORG)")
    .option('--project <slug>', "Sentry's project (default: SENTRY_PROJECT)")
    .option('--environment <name>', "Sentry's environment (default: SENTRY_ENVIRONMENT, or production)")
    .option('--config <file>', 'the file to write (default: prodproof.yaml)')
    .addHelpText('after', examples('prodproof init --url https://shop.example.com/healthz --org acme --project shop'))
    .action(async (flags) => finish((await import('./init.js')).initCommand(flags)));

  program
    .command('doctor')
    .description('Before a deploy: check that every source can be read, and forecast the run')
    .option('--config <file>', 'the config file (default: prodproof.yaml)')
    .option('--release <name>', "the coming release, to check it against Sentry's release filter")
    .option('--url <url>', "probe this URL, in place of the config's probes; repeatable", collect)
    .option('--container <name>', "look at this Docker container, in place of the config's; repeatable", collect)
    .option('--sample <duration>', 'how long to watch the traffic for its rate', '3s')
    .option('--json', 'print the findings as JSON')
    .addHelpText('after', examples('prodproof doctor', 'prodproof doctor --config shop.yaml --sample 30s'))
    .action(async (flags) => finish((await import('./doctor.js')).doctorCommand(flags)));

  try {
    await program.parseAsync(argv, { from: 'user' });
    return code;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT.usage;
    throw error;
  }
}
