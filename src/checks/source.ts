// Checks run each time that the release goes live, one after another: the required ones first, each group in the config's order.
import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { mkdir, readdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { fitsGlob } from '../core/glob.js';
import type { ReadingOf } from '../core/observations.js';
import { quote } from '../core/words.js';
import { pathOf } from '../kit/own-requests.js';
import type { Secrets } from '../kit/secrets.js';
import type { Poll, Report, Setup, Source } from '../kit/source.js';
import { changeTextIn } from '../kit/spellings.js';
import { MB, readBytes, requireRegularFile } from '../kit/text-input.js';
import { codeOf, messageOf, UsageError } from '../kit/usage-error.js';
import { writeWhole } from '../kit/write-whole.js';
import { curlFor } from '../probes/visit.js';
import type { CheckConfig } from './config.js';
import { type Performer, performerOf } from './perform.js';

const ATTACHMENT_LIMIT_BYTES = 64 * MB;
const MOST_FILES = 100;

type Attachments = NonNullable<ReadingOf<'check'>['attachments']>;

async function filesOf(pattern: string): Promise<string[]> {
  if (!pattern.includes('*')) return [pattern];
  const names = (await readdir(dirname(pattern)).catch(() => []))
    .filter((name) => fitsGlob(basename(pattern), name))
    .sort();
  if (names.length === 0 || names.length > MOST_FILES)
    throw new UsageError(`${names.length} files match ${basename(pattern)}, not 1 to ${MOST_FILES}`);
  return names.map((name) => join(dirname(pattern), name));
}

async function store(folder: string, file: string, bytes: Buffer): Promise<void> {
  const path = join(folder, file);
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeWhole(path, bytes);
  } catch (error) {
    throw new UsageError(`cannot store ${file}: ${codeOf(error) || messageOf(error)}`);
  }
}

/** Pictures and scripts are full of what looks like a token, and would break. Only known values are hidden in them. */
function scrubbed(bytes: Buffer, secrets: Secrets): Buffer {
  const isText = isUtf8(bytes) && !bytes.includes(0) && !bytes.includes('</script>');
  return changeTextIn(bytes, (text) => (isText ? secrets.scrub(text) : secrets.hide(text, 'doubtful')));
}

/** Copies a check's files into the run's folder. The record holds their hashes, so a signature covers them too. */
async function attach(
  { id, attach: patterns }: CheckConfig,
  { dir, secrets }: Setup,
  folder: string,
): Promise<{ attachments: Attachments; problem?: string }> {
  const attachments: Attachments = [];
  let problem: string | undefined;
  for (const pattern of patterns) {
    try {
      for (const path of await filesOf(resolve(dir, pattern))) {
        await requireRegularFile(path);
        const raw = await readBytes(path, ATTACHMENT_LIMIT_BYTES);
        const bytes = scrubbed(raw, secrets);
        const plainName = `attachments/${id}/${basename(path)}`;
        const file = attachments.some((one) => one.file === plainName)
          ? `attachments/${id}/${attachments.length}-${basename(path)}`
          : plainName;
        await store(folder, file, bytes);
        attachments.push({ file, sha256: createHash('sha256').update(bytes).digest('hex'), bytes: bytes.length });
      }
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      problem ??= error.message;
    }
  }
  return { attachments, problem };
}

function reproduceOf({ cmd, file, scope, base, http = [] }: CheckConfig): string {
  if (scope) return `git diff --name-only --merge-base ${quote(base ?? 'origin/HEAD')}; git status --short`;
  if (file !== undefined) return `cat ${quote(file)}`;
  return (
    cmd ??
    http
      .map((step) => (step.times > 1 ? `for i in $(seq ${step.times}); do ${curlFor(step)}; done` : curlFor(step)))
      .join('; ')
  );
}

async function run(
  check: CheckConfig,
  perform: Performer,
  setup: Setup,
  { signal, folder, onSent }: Poll,
): Promise<Report | null> {
  if (signal.aborted) return null;
  const began = Date.now();
  const performed = await perform(signal, onSent);
  if (check.attach.length === 0 || folder === undefined) return { kind: 'check', began, ...performed };
  const { attachments, problem } = await attach(check, setup, folder);
  const incomplete =
    problem &&
    performed.result === 'pass' &&
    ({ result: 'broken', detail: `an attachment is missing: ${problem}` } as const);
  return { kind: 'check', began, ...performed, attachments, ...incomplete };
}

/** A question for a person has nothing to run, but may have files. */
const onlyAttach: Performer = async () => ({ result: 'pass', detail: 'its files are attached' });

export function checkSources(checks: CheckConfig[], setup: Setup): Source[] {
  let queue: Promise<unknown> = Promise.resolve();
  const inOrder = checks.toSorted((a, b) => Number(b.required) - Number(a.required));
  const runners = inOrder.flatMap((check) => {
    const perform = performerOf(check, setup) ?? (check.attach.length > 0 ? onlyAttach : undefined);
    return perform ? { check, perform } : [];
  });
  let round: { live: number; results: Promise<Report | null>[] } | undefined;
  /** Each check's own, so that its requests are stored under its name. */
  const polls: Poll[] = [];
  const startAll = (poll: Poll): Promise<Report | null>[] =>
    runners.map(({ check, perform }, index) => {
      // Once the release has gone live again, what is left of the round before would count for nothing.
      const result = queue.then(() =>
        round?.live === poll.view.live ? run(check, perform, setup, polls[index] ?? poll) : null,
      );
      queue = result.catch(() => {});
      return result;
    });

  return runners.map(({ check }, index) => {
    let ranFor: number | undefined;
    return {
      id: `check:${check.id}`,
      role: 'check',
      name: check.id,
      reproduce: reproduceOf(check),
      ownPaths: check.http?.map(({ url }) => pathOf(url)),
      async read(poll) {
        const { live } = poll.view;
        polls[index] = poll;
        if (live === null || live === ranFor) return null;
        ranFor = live;
        if (round?.live !== live) round = { live, results: startAll(poll) };
        return (await round.results[index]) ?? null;
      },
    };
  });
}
