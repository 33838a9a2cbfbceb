// Takes one run, new or taken up, from its first read in this process to its stored document.
import type { KeyObject } from 'node:crypto';
import type { Loaded } from '../config/load.js';
import type { Verdict } from '../core/decide.js';
import { documentOf, type ProofDocument } from '../core/document.js';
import type { Facts } from '../core/facts/state.js';
import type { Policy } from '../core/policy.js';
import type { Source } from '../kit/source.js';
import type { RunFolder, Storage } from '../store/run-folder.js';
import type { Progress, RunOptions } from './options.js';
import { watch } from './watch.js';

export interface Result extends Storage {
  loaded: Loaded;
  document: ProofDocument;
  folder: string;
}

export interface Listeners extends Pick<RunOptions, 'signal' | 'onProgress'> {
  /** Stops with no verdict and no result, and leaves the run for another process to take up. */
  handBack?: AbortSignal;
  /** Called once the run is on disk, so that no kill can lose it, with the name of its folder. */
  onBegun?(run: string, loaded: Loaded): void;
  /** Called as soon as a service's document is on disk. */
  onResult?(result: Result): void | Promise<void>;
}

export interface Ready {
  loaded: Loaded;
  policy: Policy;
  sources: Source[];
  folder: RunFolder;
  key?: KeyObject;
  facts?: Facts;
}

function progressOf({ service, startedAt }: Policy, { phase, at, findings, forecast }: Verdict): Progress {
  // Until the release is live, the other criteria have nothing to wait for.
  const current = findings.filter(({ id }) => phase !== 'start-up' || id === 'url' || id === 'containers');
  return {
    service,
    phase,
    elapsedMs: at - startedAt,
    waitingFor: [...new Set(current.flatMap(({ waiting }) => waiting ?? []))],
    ...(forecast && { forecast }),
  };
}

/** Null if the run was handed back. */
export async function conduct(
  { loaded, policy, sources, folder, key, facts }: Ready,
  listeners: Listeners,
): Promise<Result | null> {
  const { signal, handBack, onBegun, onProgress, onResult } = listeners;
  onBegun?.(folder.name, loaded);
  let verdict: Verdict | null = null;
  try {
    verdict = await watch({
      ...{ policy, sources, facts, signal, handBack },
      intervalMs: loaded.config.interval,
      secrets: loaded.secrets,
      folder: folder.path,
      onObservation: (seen) => folder.append(seen),
      onVerdict(current) {
        if (current.final) return;
        const progress = progressOf(policy, current);
        folder.showProgress(progress);
        onProgress?.(progress);
      },
    });
  } finally {
    if (!verdict) folder.handBack();
    await Promise.all(sources.map((source) => source.close?.()));
  }
  if (!verdict) return null;
  const document = documentOf(policy, verdict, folder.name);
  const result = { loaded, document, folder: folder.path, ...(await folder.finish(document, verdict.at, key)) };
  await onResult?.(result);
  return result;
}
