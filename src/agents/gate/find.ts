// Where the gate's record comes from: a file, a pull request, or the ledger.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isTree, jsonOf } from '../../kit/json.js';
import { readText } from '../../kit/text-input.js';
import { UsageError } from '../../kit/usage-error.js';
import { LEDGER } from '../../store/layout.js';
import { hintOf, standingEntry } from '../../store/ledger.js';
import { documentFileOf, RECORD_LIMIT_BYTES, readJson } from '../../store/stored-run.js';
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

async function locate(where: Whereabouts): Promise<Candidate> {
  const { record, prBody, out, release, service } = where;
  if (record !== undefined) return fromFile(record);
  if (prBody !== undefined) return fromPullRequest(prBody, where);
  if (!existsSync(join(out, LEDGER)) && (await isPullRequestEvent())) return fromPullRequest(true, where);
  const hint = service === undefined ? undefined : hintOf('service', service);
  const ofRelease =
    release === undefined
      ? undefined
      : await standingEntry(out, {
          hint: hintOf('release', release),
          keep: (entry) => (service ?? entry.service) === entry.service,
        });
  const entry = ofRelease ?? (await standingEntry(out, { hint }));
  if (!entry)
    throw new UsageError(
      `there is no record: ${join(out, LEDGER)} lists no run${service === undefined ? '' : ` of ${service}`}`,
    );
  return fromFile(join(out, entry.document));
}

/** Throws a `UsageError` with the cause, which the gate turns into a refusal. */
export const findRecord = async (where: Whereabouts): Promise<GateRecord> => parseRecord(await locate(where));
