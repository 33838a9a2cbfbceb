// A verification from loaded configs to stored documents.
import type { KeyObject } from 'node:crypto';
import type { Loaded } from '../config/load.js';
import { identityOf } from '../config/vendors.js';
import type { Verdict } from '../core/decide.js';
import { documentOf, type ProofDocument } from '../core/document.js';
import type { Policy } from '../core/policy.js';
import { Shared } from '../kit/shared.js';
import type { Source } from '../kit/source.js';
import { readKey } from '../store/attestation.js';
import { DEFAULT_OUT } from '../store/layout.js';
import { RunFolder, type Storage } from '../store/run-folder.js';
import { checkAnswers, commitOf, type Progress, type RunOptions, sinceOf, withoutOptionalChecks } from './options.js';
import { type Occasion, policyOf } from './policy.js';
import { openSources, setupOf } from './sources.js';
import { watch } from './watch.js';

export interface Result extends Storage {
  loaded: Loaded;
  document: ProofDocument;
  folder: string;
}

export interface Run extends RunOptions {
  /** The command that repeats the run of one service. */
  commandFor(loaded: Loaded): string;
  /** Called as soon as a service's document is on disk. */
  onResult?(result: Result): void | Promise<void>;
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

function siblingsOf({ config }: Loaded, services: Loaded[]): string[] | undefined {
  const { scope } = identityOf(config);
  const others = services
    .map((other) => other.config)
    .filter((other) => scope !== undefined && other.release !== config.release && identityOf(other).scope === scope);
  return others.length > 0 ? [...new Set(others.map(({ release }) => release))] : undefined;
}

async function verifyOne(
  loaded: Loaded,
  sources: Source[],
  folder: RunFolder,
  occasion: Occasion & { key?: KeyObject },
  run: Run,
): Promise<Result> {
  const policy = policyOf(loaded, sources, occasion);
  folder.begin(policy);
  const verdict = await watch({
    policy,
    sources,
    intervalMs: loaded.config.interval,
    secrets: loaded.secrets,
    folder: folder.path,
    signal: run.signal,
    onObservation: (seen) => folder.append(seen),
    onVerdict: (current) => current.final || run.onProgress?.(progressOf(policy, current)),
  }).finally(() => Promise.all(sources.map((source) => source.close?.())));
  const document = documentOf(policy, verdict, folder.name);
  const result = {
    loaded,
    document,
    folder: folder.path,
    ...(await folder.finish(document, verdict.at, occasion.key)),
  };
  await run.onResult?.(result);
  return result;
}

/** Whatever is wrong with any config, or with the folder, is thrown before a single source is read. */
export async function verifyAll(configs: Loaded[], run: Run): Promise<Result[]> {
  checkAnswers(run, configs);
  const services = run.light ? configs.map(withoutOptionalChecks) : configs;
  const shared = new Shared();
  try {
    const since = sinceOf(run.since, Date.now());
    const commit = await commitOf(run, services);
    const key = run.sign === undefined ? undefined : await readKey(run.sign, 'private');
    const opened = await Promise.all(
      services.map(async (loaded) => ({ loaded, sources: await openSources(setupOf(loaded, shared), run.out) })),
    );
    const ready = opened.map((one) => ({
      ...one,
      folder: new RunFolder(run.out ?? DEFAULT_OUT, one.loaded.config.service),
    }));
    const occasion = {
      startedAt: Date.now(),
      since,
      commit,
      key,
      task: run.task,
      claim: run.claim,
      answers: run.answers,
    };
    // One service's crash must not cost the others their documents.
    const runs = await Promise.allSettled(
      ready.map(({ loaded, sources, folder }) =>
        verifyOne(
          loaded,
          sources,
          folder,
          { ...occasion, command: run.commandFor(loaded), siblings: siblingsOf(loaded, services) },
          run,
        ),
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
