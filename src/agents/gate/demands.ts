import type { KeyObject } from 'node:crypto';
import type { Tree } from '../../kit/json.js';
import { UsageError } from '../../kit/usage-error.js';
import type { Commit, ConfigText } from './checkout.js';

/** What the project holds a record to. */
export interface Standard {
  /** Undefined for a project with no config. */
  config?: ConfigText;
  /** The caller named the config, so it holds for the records of every service. */
  isNamed?: boolean;
  /** Undefined outside git. */
  lastCommit?: Commit;
}

/** What the caller asks of a record. */
export interface Demands {
  now: number;
  since?: number;
  maxAgeMs?: number;
  env?: string;
  claim?: string;
  release?: string;
  service?: string;
  commit?: string;
  policy?: { file: string; sha256: string; settings: Tree };
  /** From `strictDemands`. It adds the lines `policy`, `observations`, `retry`, `checkout`, `deployed` and `checks`. */
  strict?: Standard;
  /** In place of `strict`: what those lines would refuse is only noted. */
  advisory?: Standard;
  key?: KeyObject;
  allowLoopback?: boolean;
  allowSynthetic?: boolean;
  allowMinimal?: boolean;
  /** The folder with the ledger. */
  out: string;
}

/** One line of the gate's contract. `n/a` is one that a minimal record cannot support, and that nobody asked for. A `note` refuses nothing. */
export interface GateLine {
  id: string;
  mark: 'OK' | 'FAIL' | 'n/a' | 'note';
  text: string;
}

export const line = (id: string, holds: boolean, text: string): GateLine => ({ id, mark: holds ? 'OK' : 'FAIL', text });

/** A file that cannot be read fails its line. */
export async function attempt(id: string, judge: () => Promise<GateLine | GateLine[]>): Promise<GateLine[]> {
  try {
    return [await judge()].flat();
  } catch (error) {
    if (error instanceof UsageError) return [line(id, false, error.message)];
    throw error;
  }
}

export const DEFAULT_MAX_AGE_MS = 3_600_000;
