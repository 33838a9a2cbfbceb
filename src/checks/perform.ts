// Carries out one cmd, file, scope or http check.
import { resolve } from 'node:path';
import type { ReadingOf, Sent } from '../core/observations.js';
import { plural } from '../core/words.js';
import { excerpt } from '../kit/net/answers.js';
import { runShell } from '../kit/shell.js';
import { Gap, type Poll, type Setup } from '../kit/source.js';
import { MB, readText, requireRegularFile } from '../kit/text-input.js';
import { codeOf, messageOf } from '../kit/usage-error.js';
import { isHealthPage, mayHide, mismatch, saysDown } from '../probes/answer.js';
import { visitorFor } from '../probes/visit.js';
import type { CheckConfig } from './config.js';
import { checkScope } from './git.js';

const FILE_LIMIT_BYTES = 16 * MB;
/** The shell's codes for a program that is not executable, and for one that is not there. */
export const CANNOT_RUN = [126, 127];

export type Performed = Omit<ReadingOf<'check'>, 'kind'>;
export type Performer = (signal: AbortSignal, onSent?: Poll['onSent']) => Promise<Performed>;

const unixLines = (text: string): string => text.replaceAll('\r\n', '\n');
const missingFrom = (text: string, wanted: string[]): string[] =>
  wanted.filter((part) => !unixLines(text).includes(unixLines(part)));
const lacks = (what: string, missing: string[]): string =>
  `${what} lacks ${missing.map((part) => `"${part}"`).join(', ')}`;

function command(cmd: string, check: CheckConfig, setup: Setup): Performer {
  const { release, service, env, timeout } = setup.config;
  return async (signal) => {
    let [missing, recent] = [check.contains, ''];
    const onOutput = (text: string): void => {
      recent = recent.slice(-2 * Math.max(1, ...missing.map((part) => part.length))) + text;
      missing = missingFrom(recent, missing);
    };
    const variables = { PRODPROOF_RELEASE: release, PRODPROOF_SERVICE: service, PRODPROOF_ENV: env };
    const { exitCode, stopped, output } = await runShell(cmd, setup, {
      timeoutMs: check.timeout ?? timeout,
      variables,
      signal,
      onOutput,
    });
    const base = { exitCode, output };
    const lastLine = excerpt(output.trimEnd().split('\n').at(-1) ?? '');
    const exited = `the command exited ${exitCode}${exitCode !== 0 && lastLine ? `: ${lastLine}` : ''}`;
    if (exitCode === null) return { ...base, result: 'broken', detail: `the command did not finish: ${stopped}` };
    if (exitCode !== 0) return { ...base, result: CANNOT_RUN.includes(exitCode) ? 'broken' : 'fail', detail: exited };
    return missing.length > 0
      ? { ...base, result: 'fail', detail: lacks('the output', missing) }
      : { ...base, result: 'pass', detail: exited };
  };
}

function file(name: string, { contains }: CheckConfig, { dir }: Setup): Performer {
  return async () => {
    let text: string;
    try {
      await requireRegularFile(resolve(dir, name));
      text = await readText(resolve(dir, name), FILE_LIMIT_BYTES, { binary: contains.length === 0 });
    } catch (error) {
      const absent = ['ENOENT', 'ENOTDIR'].includes(codeOf((error as Error).cause));
      return absent
        ? { result: 'fail', detail: `${name} does not exist` }
        : { result: 'broken', detail: messageOf(error) };
    }
    const missing = missingFrom(text, contains);
    if (text.trim() === '') return { result: 'fail', detail: `${name} is empty` };
    if (missing.length > 0) return { result: 'fail', detail: lacks(name, missing) };
    return { result: 'pass', detail: `${name} exists${contains.length > 0 ? ', with all that it must contain' : ''}` };
  };
}

function sequence(steps: NonNullable<CheckConfig['http']>, check: CheckConfig, setup: Setup): Performer {
  const requests = steps.flatMap((given, index) => {
    const step = index === steps.length - 1 ? { ...given, status: check.status ?? given.status } : given;
    return Array<{ step: typeof step; visit: ReturnType<typeof visitorFor> }>(step.times).fill({
      step,
      visit: visitorFor(step, setup, { mayExpectWall: true }),
    });
  });
  return async (signal, onSent) => {
    const sent: Sent[] = [];
    const ended = (result: Performed['result'], detail: string): Performed => ({
      result,
      detail,
      output: sent.map(({ path, status }) => `${status} ${path}`).join('\n'),
    });
    let last = { text: '', truncated: false };
    for (const [index, { step, visit }] of requests.entries()) {
      const which = `request ${index + 1} of ${requests.length}`;
      const hops: Sent[] = [];
      try {
        const visited = await visit(new URL(step.url), signal, hops).finally(() => {
          sent.push(...hops);
          if (hops.length > 0) onSent?.(hops);
        });
        if ('redirect' in visited) return ended('broken', `${which} was ${visited.redirect}`);
        if ('miss' in visited) return ended('fail', `${which} ${visited.miss}`);
        const { answer, otherPage } = visited;
        const expectsText = Boolean(step.contains) || (index === requests.length - 1 && check.contains.length > 0);
        // A check may expect a refusal such as {"ok":false}, by its status or by its text.
        const asksForHealth = answer.status < 300 && (!expectsText || isHealthPage(new URL(step.url)));
        const problem = mismatch(step, answer) ?? (asksForHealth && saysDown(step, answer));
        if (problem) return ended('fail', `${which} ${problem}`);
        if (otherPage && !expectsText)
          return ended(
            'broken',
            `${which} was redirected to another page, ${otherPage}; set \`contains\` to accept it`,
          );
        last = answer;
      } catch (error) {
        if (!(error instanceof Gap)) throw error;
        return ended('broken', `${which}: ${error.message}`);
      }
    }
    const missing = missingFrom(last.text, check.contains);
    if (missing.length > 0 && last.truncated)
      return ended('broken', lacks('the first 1 MB of the last answer', missing));
    if (missing.length > 0 && missing.every((part) => mayHide(last.text, part)))
      return ended('broken', lacks('the last answer, which is not UTF-8,', missing));
    return missing.length > 0
      ? ended('fail', lacks('the last answer', missing))
      : ended('pass', `${plural(requests.length, 'request')} answered as expected`);
  };
}

/** Null for a question to a person. */
export function performerOf(check: CheckConfig, setup: Setup): Performer | null {
  if (check.cmd !== undefined) return command(check.cmd, check, setup);
  if (check.file !== undefined) return file(check.file, check, setup);
  const { scope, base } = check;
  if (scope) return () => checkScope(setup.dir, scope, base);
  return check.http ? sequence(check.http, check, setup) : null;
}
