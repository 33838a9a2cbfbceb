import type { KeyObject } from 'node:crypto';
import type { ConfigText } from './checkout.js';

/** What the project holds a record to. */
export interface Standard {
  /** Undefined for a project with no config. */
  config?: ConfigText;
  /** Undefined outside git. */
  lastCommitAt?: number;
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
  policy?: { file: string; sha256: string };
  /** From `strictDemands`. It adds the lines `policy`, `observations`, `retry`, `checkout`, `deployed` and `checks`. */
  strict?: Standard;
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

export const DEFAULT_MAX_AGE_MS = 3_600_000;
