// Writes one run: its observations as they come, then its document, and last its line in the ledger.

import { type KeyObject, randomBytes } from 'node:crypto';
import { appendFileSync, closeSync, mkdirSync, openSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import type { ProofDocument } from '../core/document.js';
import type { Observation } from '../core/observations.js';
import type { Policy } from '../core/policy.js';
import { messageOf, UsageError } from '../kit/usage-error.js';
import { writeWhole } from '../kit/write-whole.js';
import { attest } from './attestation.js';
import { ATTESTATION, documentName, LEDGER, OBSERVATIONS } from './layout.js';
import { appendEntry } from './ledger.js';
import { LOG_FORMAT } from './observation-log.js';

/** Observations are written in batches of about this size, or after this long. */
const BATCH = { chars: 16_384, ms: 1000 };

export class RunFolder {
  readonly name: string;
  readonly path: string;
  #out: string;
  #pending = '';
  #writtenAt = 0;

  constructor(out: string, service: string) {
    const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
    this.name = `${time}-${service.replace(/[^\w-]+/g, '_').slice(0, 40)}-${randomBytes(4).toString('hex')}`;
    this.path = join(out, this.name);
    this.#out = out;
    try {
      mkdirSync(out, { recursive: true });
      closeSync(openSync(join(out, LEDGER), 'a'));
      mkdirSync(this.path);
    } catch (error) {
      throw new UsageError(`cannot write to ${out} (--out): ${messageOf(error)}`);
    }
  }

  begin(policy: Policy): void {
    this.#write({ kind: 'run', schema: LOG_FORMAT, policy });
  }

  append(seen: Observation): void {
    this.#write(seen);
  }

  /** Returns the document's path. A reader that finds a ledger line or a document finds all that came before it. */
  async finish(document: ProofDocument, at: number, key?: KeyObject): Promise<string> {
    const log = await open(join(this.path, OBSERVATIONS), 'a');
    try {
      await log.appendFile(`${this.#pending}${JSON.stringify({ kind: 'end', at })}\n`);
      await log.datasync();
    } finally {
      await log.close();
    }
    const file = join(this.path, documentName(document.outcome));
    await writeWhole(file, `${JSON.stringify(document, null, 2)}\n`);
    if (key) {
      const bundle = await attest(document, [file, join(this.path, OBSERVATIONS)], key);
      await writeWhole(join(this.path, ATTESTATION), `${JSON.stringify(bundle)}\n`);
    }
    await appendEntry(this.#out, document, this.name);
    return file;
  }

  #write(line: object): void {
    this.#pending += `${JSON.stringify(line)}\n`;
    if (this.#pending.length < BATCH.chars && Date.now() - this.#writtenAt < BATCH.ms) return;
    appendFileSync(join(this.path, OBSERVATIONS), this.#pending);
    this.#pending = '';
    this.#writtenAt = Date.now();
  }
}
