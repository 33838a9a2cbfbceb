// Writes one run: its observations as they come, then its document, and last its line in the ledger.

import { type KeyObject, randomBytes } from 'node:crypto';
import { appendFileSync, closeSync, existsSync, mkdirSync, openSync, truncateSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { ProofDocument } from '../core/document.js';
import type { Observation } from '../core/observations.js';
import type { Policy } from '../core/policy.js';
import { codeOf, isDiskFull, messageOf, UsageError } from '../kit/usage-error.js';
import { writeWhole } from '../kit/write-whole.js';
import { attest } from './attestation.js';
import { changeEncoder } from './changes.js';
import { ATTESTATION, documentName, LEDGER, OBSERVATIONS } from './layout.js';
import { appendEntry } from './ledger.js';
import { LOG_FORMAT } from './observation-log.js';
import { markUnrecorded } from './unrecorded.js';

/** Observations are written in batches of about this size, or after this long. */
const BATCH = { chars: 16_384, ms: 1000 };
/** An empty file that is kept ready for `markUnrecorded` while the run lasts. */
const SPARE = '.spare';

export interface Storage {
  /** The path of the document. With a `storageProblem`, it may not exist. */
  file: string;
  /** What could not be written, in words. */
  storageProblem?: string;
}

export class RunFolder {
  readonly name: string;
  readonly path: string;
  #out: string;
  #encode = changeEncoder();
  #pending = '';
  #writtenAt = 0;
  #writtenBytes = 0;
  /** The last write failed, and may have left part of a line. */
  #torn = false;

  constructor(out: string, service: string) {
    const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
    this.name = `${time}-${service.replace(/[^\w-]+/g, '_').slice(0, 40)}-${randomBytes(4).toString('hex')}`;
    this.path = join(out, this.name);
    this.#out = out;
    try {
      mkdirSync(out, { recursive: true });
      closeSync(openSync(join(out, LEDGER), 'a'));
      mkdirSync(this.path);
      writeFileSync(join(this.path, SPARE), '');
    } catch (error) {
      // A full disk is no wrong usage, and must not keep a bad release from being rolled back.
      if (!isDiskFull(error)) throw new UsageError(`cannot write to ${out} (--out): ${messageOf(error)}`);
    }
  }

  begin(policy: Policy): void {
    this.#write({ kind: 'run', schema: LOG_FORMAT, policy });
  }

  append(seen: Observation): void {
    this.#write(this.#encode(seen));
  }

  /**
   * Stores as much as the disk takes, and never throws: the verdict must still be printed and acted on.
   * A reader that finds evidence of a pass also finds its observations.
   */
  async finish(document: ProofDocument, at: number, key?: KeyObject): Promise<Storage> {
    const problems: string[] = [];
    const store = async (what: string, write: () => unknown): Promise<boolean> => {
      try {
        await write();
        return true;
      } catch (error) {
        problems.push(`${what} (${codeOf(error) || messageOf(error)})`);
        return false;
      }
    };
    const [file, log] = [join(this.path, documentName(document.outcome)), join(this.path, OBSERVATIONS)];
    const spare = join(this.path, SPARE);
    this.#pending += `${JSON.stringify({ kind: 'end', at })}\n`;
    const hasLog = await store('the observations', () => this.#flush({ durably: true }));
    if (!hasLog && document.outcome === 'verified') problems.push('the document');
    else await store('the document', () => writeWhole(file, `${JSON.stringify(document, null, 2)}\n`));
    if (key && problems.length > 0) problems.push('the signature');
    else if (key) {
      await store('the signature', async () =>
        writeWhole(join(this.path, ATTESTATION), `${JSON.stringify(await attest(document, [file, log], key))}\n`),
      );
    }
    // Even without its document, the line supersedes an older pass.
    if (!(await store('the ledger line', () => appendEntry(this.#out, document, this.name))))
      await store('the mark that makes the gate refuse an older pass', () =>
        markUnrecorded(this.#out, document, spare),
      );
    await rm(spare, { force: true }).catch(() => {});
    if (problems.length === 0) return { file };
    return { file, storageProblem: `could not store in ${this.#out}: ${problems.join(', ')}` };
  }

  #write(line: object): void {
    this.#pending += `${JSON.stringify(line)}\n`;
    const isLarge = this.#pending.length >= BATCH.chars && !this.#torn;
    if (!isLarge && Date.now() - this.#writtenAt < BATCH.ms) return;
    try {
      this.#flush({ durably: false });
    } catch {
      // The lines stay pending, as there may be room later. `finish` reports it if there is none.
    }
  }

  #flush({ durably }: { durably: boolean }): void {
    const log = join(this.path, OBSERVATIONS);
    this.#writtenAt = Date.now();
    if (this.#torn) {
      mkdirSync(this.path, { recursive: true });
      if (existsSync(log)) truncateSync(log, this.#writtenBytes);
    }
    this.#torn = true;
    appendFileSync(log, this.#pending, { flush: durably });
    this.#torn = false;
    this.#writtenBytes += Buffer.byteLength(this.#pending);
    this.#pending = '';
  }
}
