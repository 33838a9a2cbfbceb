// What the config wants done once a run has its verdict. Nothing here can change the record or the exit code.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { runShell } from '../kit/shell.js';
import type { Result } from '../run/verify.js';
import { deliver } from './deliver.js';
import { slackMessage } from './slack.js';
import { gistOf } from './verdict.js';

/** Resolves to the lines to print. `signal` kills the command. */
export async function runAfterCommand(
  { loaded, document, file }: Result,
  reportOnly: boolean,
  signal: AbortSignal,
): Promise<string[]> {
  const { outcome, service, release, env } = document;
  const { after } = loaded.config;
  const command = after[outcome];
  const name = `after.${outcome} of ${service}`;
  if (command === undefined) return [];
  if (reportOnly || document.interrupted || signal.aborted)
    return [`${name} was not run, since ${reportOnly ? '--report-only is set' : 'the run was stopped'}`];
  const facts = {
    OUTCOME: outcome,
    SERVICE: service,
    RELEASE: release,
    ENV: env,
    RECORD: existsSync(file) ? resolve(file) : '',
    SUMMARY: gistOf(document),
  };
  const variables = Object.fromEntries(Object.entries(facts).map(([key, value]) => [`PRODPROOF_${key}`, value]));
  const { exitCode, stopped, output } = await runShell(command, loaded, {
    timeoutMs: after.timeout,
    variables,
    signal,
  });
  const lines = output
    .split('\n')
    .filter(Boolean)
    .map((line) => `  | ${line}`);
  return [exitCode === 0 ? `${name} ran` : `warning: ${name} failed: ${stopped ?? `exit code ${exitCode}`}`, ...lines];
}

export async function callWebhook({ loaded, document }: Result): Promise<string[]> {
  const { webhook } = loaded.config.after;
  if (!webhook?.on.includes(document.outcome)) return [];
  const headers = { 'content-type': 'application/json', ...webhook.headers };
  const problem = await deliver(loaded, {
    url: new URL(webhook.url),
    method: 'POST',
    headers,
    body: JSON.stringify(slackMessage(document)),
  });
  return problem ? [`warning: the webhook of ${document.service} failed: ${problem}`] : [];
}
