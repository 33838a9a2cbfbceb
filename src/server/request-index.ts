// Which run answers a request: one small file for each, named by the request's digest. It is written before the run
// begins, so no kill leaves a run that a repeated request would start again.
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, isDiskFull } from '../kit/usage-error.js';
import { REQUESTS } from '../store/layout.js';
import { isRunName } from '../store/run-name.js';
import { Latest } from './latest.js';

const MOST_UNWRITTEN = 10_000;

export interface RunRequest {
  service: string;
  release: string;
  key?: string;
}

export const digestOfRequest = ({ service, release, key = '' }: RunRequest): string =>
  createHash('sha256')
    .update(JSON.stringify([service, release, key]))
    .digest('hex');

export class RequestIndex {
  #folder: string;
  /** A full disk must not keep a bad release from being rolled back. */
  #unwritten = new Latest<string>(MOST_UNWRITTEN);

  constructor(out: string) {
    this.#folder = join(out, REQUESTS);
  }

  runOf(digest: string): string | undefined {
    try {
      const run = this.#unwritten.get(digest) ?? readFileSync(join(this.#folder, digest), 'utf8');
      return isRunName(run) ? run : undefined;
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return undefined;
      throw error;
    }
  }

  remember(digest: string, run: string): void {
    this.#unwritten.delete(digest);
    try {
      mkdirSync(this.#folder, { recursive: true });
      writeFileSync(join(this.#folder, digest), run);
    } catch (error) {
      if (!isDiskFull(error)) throw error;
      this.#unwritten.set(digest, run);
    }
  }

  forget(digest: string): void {
    this.#unwritten.delete(digest);
    rmSync(join(this.#folder, digest), { force: true });
  }
}
