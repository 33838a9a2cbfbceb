// Where the gate's record comes from: a file, a pull request, or the ledger.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { canonicalEnv } from '../../core/environments.js';
import { isTree, jsonOf } from '../../kit/json.js';
import { readText } from '../../kit/text-input.js';
import { UsageError } from '../../kit/usage-error.js';
import { LEDGER } from '../../store/layout.js';
import { hintOf, type LedgerEntry, newestEntry, servicesIn, standingEntry } from '../../store/ledger.js';
import { documentFileOf, RECORD_LIMIT_BYTES, readJson } from '../../store/stored-run.js';
import { nameIn, targetsIn } from './claim-subjects.js';
import { claimedEnv } from './content-lines.js';
import { recordInBody } from './pr-body.js';
import { type Candidate, type GateRecord, parseRecord } from './record.js';

export interface Whereabouts {
  record?: string;
  /** A file, `-` for stdin, or true for the GitHub event. */
  prBody?: string | true;
  out: string;
  /** These narrow the search; the gate's lines still check them. */
  release?: string;
  service?: string;
  env?: string;
  claim?: string;
  /** The service of the project's config. Its runs come first, unless the claim is about another. */
  usualService?: string;
}

async function fromFile(path: string): Promise<Candidate> {
  if (path === '-') return { origin: 'stdin', data: await readJson('stdin', process.stdin) };
  const file = documentFileOf(path);
  return { origin: file, file, data: await readJson(file) };
}

async function fromPullRequest(source: string | true, wanted: Whereabouts): Promise<Candidate> {
  const file = source === true ? (process.env.GITHUB_EVENT_PATH ?? '') : source;
  const text = await readText(file === '-' ? 'stdin' : file, RECORD_LIMIT_BYTES, {
    stream: file === '-' ? process.stdin : undefined,
  });
  return recordInBody(text, "the pull request's body", wanted);
}

async function isPullRequestEvent(): Promise<boolean> {
  const file = process.env.GITHUB_EVENT_PATH;
  const event = file && jsonOf(await readText(file, RECORD_LIMIT_BYTES));
  return isTree(event) && isTree(event.pull_request);
}

const DEMO = 'demo';

/** The first service of the ledger that the claim names. */
async function claimedService({ claim, out }: Whereabouts): Promise<string | undefined> {
  if (claim === undefined) return undefined;
  const known = await servicesIn(out);
  const targets = targetsIn(claim, { services: known, releases: [] });
  const named = targets.map(({ service, release = '' }) => (service ?? nameIn(release)).toLowerCase());
  return named.map((name) => known.find((one) => one.toLowerCase() === name)).find(Boolean);
}

/** The newest run that fits best. One that fits less well is still returned, so that the gate can say what is wrong with it. */
async function fromLedger(where: Whereabouts): Promise<LedgerEntry> {
  const { out, release, service, usualService, claim = '' } = where;
  const env = where.env === undefined ? claimedEnv(claim, '') : canonicalEnv(where.env);
  const likely = service ?? (await claimedService(where)) ?? usualService;
  const wishes = [{ release, service: likely, env }, { release, service, env }, { release, service }, { service }];
  for (const wish of new Map(wishes.map((one) => [JSON.stringify(one), one])).values()) {
    const key = wish.release === undefined ? 'service' : 'release';
    const value = wish[key];
    const entry = await standingEntry(out, {
      hint: value === undefined ? undefined : hintOf(key, value),
      keep: (one) =>
        (wish.service ?? one.service) === one.service &&
        (wish.env === undefined ? one.env !== DEMO || env === DEMO : canonicalEnv(one.env) === wish.env),
    });
    if (entry) return entry;
  }
  const demo =
    (await newestEntry(out, { hint: `"env":"${DEMO}"` })) && ", other than the demo's. For those, pass --env demo";
  throw new UsageError(
    `there is no record: ${join(out, LEDGER)} lists no run${service === undefined ? '' : ` of ${service}`}${demo ?? ''}`,
  );
}

async function locate(where: Whereabouts): Promise<Candidate> {
  const { record, prBody, out } = where;
  if (record !== undefined) return fromFile(record);
  if (prBody !== undefined) return fromPullRequest(prBody, where);
  if (!existsSync(join(out, LEDGER)) && (await isPullRequestEvent())) return fromPullRequest(true, where);
  return fromFile(join(out, (await fromLedger(where)).document));
}

/** Throws a `UsageError` with the cause, which the gate turns into a refusal. */
export const findRecord = async (where: Whereabouts): Promise<GateRecord> => parseRecord(await locate(where));
