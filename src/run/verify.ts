// A verification from loaded configs to stored documents.
import type { Loaded } from '../config/load.js';
import { parseTime } from '../config/values.js';
import type { Phase, Verdict } from '../core/decide.js';
import { documentOf, type ProofDocument } from '../core/document.js';
import type { Policy } from '../core/policy.js';
import { openSources, setupOf } from '../sources/open.js';
import { Shared } from '../sources/shared.js';
import type { Source } from '../sources/source.js';
import { DEFAULT_OUT } from '../store/layout.js';
import { RunFolder } from '../store/run-folder.js';
import { messageOf, UsageError } from '../usage-error.js';
import { currentCommit, resolveCommit } from './commit.js';
import { type Occasion, policyOf } from './policy.js';
import { watch } from './watch.js';

/** What a run is waiting for. */
export interface Progress {
  service: string;
  phase: Phase;
  elapsedMs: number;
  /** Short phrases, such as "traffic 41/300, about 3m left". */
  waitingFor: string[];
}

export interface RunOptions {
  /** Where the window opens: a time with its zone, or a duration ago such as "10m". */
  since?: string | Date;
  /** The folder for records. The default is `.prodproof`. */
  out?: string;
  task?: string;
  claim?: string;
  /** The commit that the record is about. The default is the working folder's. */
  commit?: string;
  /** An abort ends the run with an unproven document. */
  signal?: AbortSignal;
  onProgress?(progress: Progress): void;
}

export interface Result {
  loaded: Loaded;
  document: ProofDocument;
  folder: string;
  /** The path of the document. */
  file: string;
}

export interface Run extends RunOptions {
  /** The command that repeats the run of one service. */
  commandFor(loaded: Loaded): string;
  /** Called as soon as a service's document is on disk. */
  onResult?(result: Result): void | Promise<void>;
}

const OLDEST_SINCE_MS = 30 * 86_400_000;
/** Between the clocks of a CD system and its runner. */
const CLOCK_SLACK_MS = 5000;

function sinceOf(since: RunOptions['since'], now: number): number | null {
  if (since === undefined) return null;
  let at: number;
  try {
    at = typeof since === 'string' ? parseTime(since.trim(), now) : since.getTime();
  } catch (error) {
    throw new UsageError(`--since ${messageOf(error)}`);
  }
  if (!(at <= now + CLOCK_SLACK_MS)) throw new UsageError('--since is in the future');
  if (at < now - OLDEST_SINCE_MS)
    throw new UsageError('--since is more than 30 days ago, and Sentry may keep no events that long');
  return Math.min(at, now);
}

async function commitOf({ commit }: RunOptions, [first]: Loaded[]): Promise<string | null> {
  if (commit === undefined) return currentCommit(first?.env ?? {});
  const found = await resolveCommit(commit);
  if (found === null) throw new UsageError(`--commit ${commit} is no SHA, and git does not know it`);
  return found;
}

function progressOf({ service, startedAt }: Policy, { phase, at, findings }: Verdict): Progress {
  // Until the release is live, the other criteria have nothing to wait for.
  const current = findings.filter(({ id }) => phase !== 'start-up' || id === 'url' || id === 'containers');
  return {
    service,
    phase,
    elapsedMs: at - startedAt,
    waitingFor: [...new Set(current.flatMap(({ waiting }) => waiting ?? []))],
  };
}

async function verifyOne(
  loaded: Loaded,
  sources: Source[],
  folder: RunFolder,
  occasion: Occasion,
  run: Run,
): Promise<Result> {
  const policy = policyOf(loaded, sources, occasion);
  folder.begin(policy);
  const verdict = await watch({
    policy,
    sources,
    intervalMs: loaded.config.interval,
    secrets: loaded.secrets,
    signal: run.signal,
    onObservation: (seen) => folder.append(seen),
    onVerdict: (current) => current.final || run.onProgress?.(progressOf(policy, current)),
  }).finally(() => Promise.all(sources.map((source) => source.close?.())));
  const document = documentOf(policy, verdict, folder.name);
  const result = { loaded, document, folder: folder.path, file: await folder.finish(document, verdict.at) };
  await run.onResult?.(result);
  return result;
}

/** Whatever is wrong with any config, or with the folder, is thrown before a single source is read. */
export async function verifyAll(services: Loaded[], run: Run): Promise<Result[]> {
  const shared = new Shared();
  try {
    const since = sinceOf(run.since, Date.now());
    const commit = await commitOf(run, services);
    const opened = await Promise.all(
      services.map(async (loaded) => ({ loaded, sources: await openSources(setupOf(loaded, shared)) })),
    );
    const ready = opened.map((one) => ({
      ...one,
      folder: new RunFolder(run.out ?? DEFAULT_OUT, one.loaded.config.service),
    }));
    const occasion = { startedAt: Date.now(), since, commit, task: run.task, claim: run.claim };
    // One service's crash must not cost the others their documents.
    const runs = await Promise.allSettled(
      ready.map(({ loaded, sources, folder }) =>
        verifyOne(loaded, sources, folder, { ...occasion, command: run.commandFor(loaded) }, run),
      ),
    );
    return runs.map((one) => {
      if (one.status === 'rejected') throw one.reason;
      return one.value;
    });
  } finally {
    await shared.close();
  }
}
