// Follows a log's name through rotation and truncation.
import { readdir, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { MINUTE_MS } from '../../core/numbers.js';
import { Gap } from '../../kit/source.js';
import { codeOf } from '../../kit/usage-error.js';
import { identityOf, type LineSink, LogFile } from './file.js';

/** A server writes to the renamed file until it is told to reopen its logs. */
const LINGER_MS = 5 * MINUTE_MS;
const MOST_RETIRED = 16;

async function statOf(path: string): Promise<{ identity: string; isFile: boolean; changedAt: number } | null> {
  try {
    const found = await stat(path, { bigint: true });
    return { identity: identityOf(found), isFile: found.isFile(), changedAt: Number(found.mtimeMs) };
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return null;
    throw error;
  }
}

/** The uncompressed files that a log was rotated to, such as access.log.1, which were written at `time` or later. */
export async function rotatedSince(log: string, time: number): Promise<{ path: string; identity: string }[]> {
  const [folder, name] = [dirname(log), basename(log)];
  const names = (await readdir(folder)).filter(
    (other) => other.startsWith(name) && /^[.-]\d[\d-]*$/.test(other.slice(name.length)),
  );
  const rotated: { path: string; identity: string }[] = [];
  for (const path of names.map((other) => join(folder, other))) {
    const found = await statOf(path);
    if (found?.isFile && found.changedAt >= time) rotated.push({ path, identity: found.identity });
  }
  return rotated;
}

export class Follower {
  truncated = false;
  #path: string;
  #current: LogFile | undefined;
  #retired: { file: LogFile; at: number }[] = [];
  #lookedAt = 0;

  constructor(path: string) {
    this.#path = path;
  }

  /** Returns whether it has caught up. The first call starts at the time `from`. */
  async read(
    from: number,
    timeOf: (line: string) => number | undefined,
    sink: LineSink,
    mustPause: () => boolean,
  ): Promise<boolean> {
    const now = Date.now();
    const found = await statOf(this.#path);
    if (found && !found.isFile)
      throw new Gap('unreadable', 'it is no regular file', {
        next: 'Name the file itself. A log that goes to stdout cannot be read back.',
      });
    if (!this.#current) {
      if (!found)
        throw new Gap('no_match', 'there is no such file', {
          next: "Correct traffic.accessLog.path. It starts from the config file's folder.",
        });
      this.#current = await LogFile.open(this.#path);
      await this.#current.seek(from, timeOf);
      // The window may have opened before the last rotation.
      for (const { path } of await rotatedSince(this.#path, from)) {
        const file = await LogFile.open(path);
        await file.seek(from, timeOf);
        this.#retired.push({ file, at: now });
      }
    } else if (found && found.identity !== this.#current.identity) {
      await this.#followRotation(this.#current, now);
    } else if (!(await this.#current.continues(this.#current))) {
      await this.#followTruncation(this.#current, sink);
    }
    this.#lookedAt = now;
    for (const file of [...this.#retired.map((old) => old.file), this.#current])
      if (!(await file.drain(sink, mustPause))) return false;
    while (this.#retired.length > MOST_RETIRED || (this.#retired[0]?.at ?? now) < now - LINGER_MS)
      await this.#retired.shift()?.file.close();
    return true;
  }

  async close(): Promise<void> {
    await Promise.all([this.#current, ...this.#retired.map(({ file }) => file)].map((file) => file?.close()));
  }

  /** Rotated files, such as access.log.1, that were written since the last look and are not open here. */
  async #unseenSiblings(): Promise<string[]> {
    const known = [this.#current, ...this.#retired.map(({ file }) => file)].map((file) => file?.identity);
    // File times come from a coarser clock than ours.
    const rotated = await rotatedSince(this.#path, this.#lookedAt - 20);
    return rotated.filter(({ identity }) => !known.includes(identity)).map(({ path }) => path);
  }

  async #followRotation(old: LogFile, now: number): Promise<void> {
    this.#current = await LogFile.open(this.#path);
    this.#retired.push({ file: old, at: now });
    // It may have been rotated more than once since the last look.
    for (const path of await this.#unseenSiblings()) this.#retired.push({ file: await LogFile.open(path), at: now });
  }

  /** `copytruncate` leaves most of the unread lines in its copy. */
  async #followTruncation(file: LogFile, sink: LineSink): Promise<void> {
    this.truncated = true;
    for (const path of await this.#unseenSiblings()) {
      const copy = await LogFile.open(path);
      copy.position = file.position;
      if (await copy.continues(file)) await copy.drain(sink, () => false);
      await copy.close();
    }
    file.rewind();
  }
}
