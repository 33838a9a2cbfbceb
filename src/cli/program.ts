// The commands and their flags. Each command's code is loaded only when it runs.

import { Argument, Command, CommanderError, Option } from 'commander';
import { SCENARIO_NAMES } from '../demo/scenarios.js';
import { AGENTS } from '../hook/agents.js';
import { DEFAULT_OUT } from '../store/layout.js';
import { VERSION } from '../version.js';
import { EXIT } from './exit.js';

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];
const examples = (...lines: string[]): string => `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;

export async function runProgram(argv: string[]): Promise<number> {
  // What follows `--` is the command that `gate` guards, and none of ours.
  const divide = argv[0] === 'gate' && argv.includes('--') ? argv.indexOf('--') : argv.length;
  const [own, guarded] = [argv.slice(0, divide), argv.slice(divide + 1)];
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
    .option('--answer <id=text>', "a person's answer to a human check; repeatable", collect)
    .option('--light', 'leave out the checks that are not required')
    .option('--sign <key>', "sign the run with this private key, into the run's folder")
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

  program
    .command('falsify')
    .description('Show that each check can go red, without harming production')
    .option('--config <file>', 'the config file (default: prodproof.yaml)')
    .option('--json', 'print the findings as JSON')
    .addHelpText('after', examples('prodproof falsify --config prodproof.yaml'))
    .action(async (flags) => finish((await import('./falsify.js')).falsifyCommand(flags)));

  program
    .command('gate')
    .description('Accept a claim only if a record carries it')
    .usage('[record] [options] [-- command]')
    .argument('[record]', "a document, a run's folder, or - for stdin (default: the ledger's newest)")
    .option('--pr-body [file]', 'take the record from a pull request: a file, - for stdin, or the GitHub event')
    .option('--claim <text>', "the claim (default: the record's own)")
    .option('--env <name>', 'the environment that the claim is about (default: as the claim says)')
    .option('--release <name>', 'the record must be about this release')
    .option('--commit <ref>', 'the record must be about this commit')
    .option('--service <name>', "take the ledger's newest record of this service")
    .option('--since <time>', 'the record must be from this time or later')
    .option('--max-age <duration>', 'the record must be no older (default: 1h, unless --since is given)')
    .option('--config <file>', "the record must have been made under this config's policy")
    .option('--key <file>', 'the record must be signed with the private half of this key')
    .option('--allow-loopback', 'accept a prod claim that was probed only on loopback')
    .option('--allow-minimal', 'accept a prod claim on a minimal record of another tool')
    .option('--rerun', 'verify again under --config, and judge that run')
    .option('--out <folder>', 'where the ledger is', DEFAULT_OUT)
    .option('--json', 'print the ruling as JSON')
    .addHelpText(
      'after',
      examples(
        'prodproof gate --env prod --release shop@2.0.0 -- ./close-ticket.sh',
        'prodproof gate --pr-body --env prod --config prodproof.yaml',
      ),
    )
    .action(async (record, flags) => finish((await import('./gate.js')).gateCommand(record, flags, own, guarded)));

  program
    .command('keygen')
    .description('Write a key pair for verify --sign and gate --key')
    .argument('[name]', 'the files are NAME.key and NAME.pub', 'prodproof')
    .addHelpText('after', examples('prodproof keygen'))
    .action(async (name) => finish((await import('./keygen.js')).keygenCommand(name)));

  program
    .command('replay')
    .description('Judge a stored run again offline, and print its timeline')
    .argument('<folder>', "a run's folder")
    .addHelpText('after', examples('prodproof replay examples/runs/refused'))
    .action(async (folder) => finish((await import('./replay.js')).replayCommand(folder)));

  // main.ts answers `hook` itself. This is its help, and its subcommand.
  const hook = program
    .command('hook')
    .description("As an agent's stop hook: block a claim about production that has no fresh record")
    .option('--out <folder>', 'where the ledger is (default: .prodproof)')
    .option('--allow-loopback', 'accept a record that was probed only on loopback')
    .addHelpText('after', examples(`echo '{"last_assistant_message":"It works in prod."}' | prodproof hook`));
  hook
    .command('install')
    .description("Merge the hook into agents' settings; --out and --allow-loopback are passed on to it")
    .addArgument(
      new Argument('[agent...]', 'default: those that have a folder here, or else claude').choices(Object.keys(AGENTS)),
    )
    .option('--global', "use the settings in the home folder, not the project's")
    .addHelpText('after', examples('prodproof hook install claude cursor'))
    .action(async (names, flags) =>
      finish((await import('./hook-install.js')).hookInstallCommand(names, { ...hook.opts(), ...flags })),
    );

  program
    .command('mcp')
    .description('Serve verification and the gate to an agent, over stdio')
    .option('--config <file>', 'the config file (default: prodproof.yaml)')
    .option('--out <folder>', 'where records go', DEFAULT_OUT)
    .option('--allow-loopback', 'accept a prod claim that was probed only on loopback')
    .addHelpText('after', examples('claude mcp add prodproof -- prodproof mcp'))
    .action(async (flags) => finish((await import('./mcp.js')).mcpCommand(flags)));

  try {
    await program.parseAsync(own, { from: 'user' });
    return code;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT.usage;
    throw error;
  }
}
