// What the thread that answers requests and the thread that has the runs tell each other.
import type { ProofDocument } from '../core/document.js';
import type { Settings } from './settings.js';

export type RunnerSettings = Pick<Settings, 'configs' | 'out' | 'runAfter'>;

export interface NewRun {
  run: string;
  service: string;
  release: string;
}

export type Order = ({ kind: 'start' } & NewRun) | { kind: 'hand-back' } | { kind: 'kill-after' };

export type News =
  | { kind: 'begun'; run: string }
  | { kind: 'refused'; run: string; message: string; isUsage: boolean }
  | { kind: 'verdict'; run: string; document: ProofDocument }
  /** With or without a verdict, this process has the run no more. */
  | { kind: 'left'; run: string }
  | { kind: 'log'; line: string }
  | { kind: 'stopped' };
