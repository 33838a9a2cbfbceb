import { type Loaded, warningsOf } from '../config/load.js';
import { duration, quote } from '../core/words.js';
import { plain, safeJson } from '../report/plain.js';
import { ProgressLine } from '../report/progress.js';
import { paintFor } from '../report/style.js';
import { renderText } from '../report/text.js';
import { WORST_FIRST } from '../report/verdict.js';
import type { RunOptions } from '../run/options.js';
import { type Result, verifyAll } from '../run/verify.js';
import { type ConfigFlags, loadOne } from './configs.js';
import { EXIT, interruptible } from './exit.js';

export interface RunFlags extends Pick<RunOptions, 'out' | 'task' | 'claim' | 'commit' | 'light' | 'sign'> {
  since?: string;
  answer?: string[];
  /** Print nothing on stdout. */
  quiet?: boolean;
  json?: boolean;
}

export interface VerifyFlags extends ConfigFlags, RunFlags {
  config?: string[];
}

/** The command that verifies this one service again, under the same policy. */
function commandOf(flags: VerifyFlags, { file, config }: Loaded): string {
  const given = {
    config: file,
    release: config.release,
    url: flags.url,
    container: flags.container,
    'min-requests': flags.minRequests,
    env: flags.env,
    service: flags.service,
    since: flags.since,
    timeout: flags.timeout,
  };
  const words = Object.entries(given).flatMap(([name, value]) =>
    [value ?? []].flat().flatMap((one) => [`--${name}`, one]),
  );
  return ['prodproof', 'verify', ...words].map(quote).join(' ');
}

/** Verifies with progress and a report on stderr. Stdout gets each document, or only its path. */
export async function verifyAloud(
  services: Loaded[],
  flags: RunFlags,
  commandFor: (loaded: Loaded) => string,
  signal: AbortSignal,
): Promise<Result[]> {
  const { stderr, stdout } = process;
  const progress = new ProgressLine(stderr, services.length);
  for (const { config } of services) {
    stderr.write(`${plain(`Verifying ${config.release} in ${config.env}, for at most ${duration(config.timeout)}`)}\n`);
    for (const warning of warningsOf(config)) stderr.write(`warning: ${warning}\n`);
  }
  const { out, task, claim, commit, since, light, sign } = flags;
  const answers = Object.fromEntries(
    (flags.answer ?? []).map((pair) => [pair.split('=', 1)[0], pair.split('=').slice(1).join('=')]),
  );
  return verifyAll(services, {
    ...{ out, task, claim, commit, since, light, sign, answers, signal, commandFor },
    onProgress: (current) => progress.update(current),
    onResult({ document, file }) {
      progress.finish(document.service);
      stderr.write(`\n${renderText(document, paintFor(stderr))}\n`);
      if (!flags.quiet) stdout.write(`${flags.json ? safeJson(document) : plain(file)}\n`);
    },
  });
}

export function exitCodeOf(results: Result[]): number {
  return EXIT[WORST_FIRST.find((outcome) => results.some(({ document }) => document.outcome === outcome)) ?? 'broken'];
}

export async function verifyCommand(flags: VerifyFlags): Promise<number> {
  const { value, signalCode } = await interruptible(async (signal) => {
    const services = [await loadOne(flags.config?.[0], flags)];
    return verifyAloud(services, flags, (loaded) => commandOf(flags, loaded), signal);
  });
  return signalCode ?? exitCodeOf(value);
}
