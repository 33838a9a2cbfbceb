// Reads whole lines from one open file, in constant memory.
import { type FileHandle, open } from 'node:fs/promises';
import { MB } from '../../kit/text-input.js';

const LINE_LIMIT_BYTES = MB;
const PIECE_BYTES = 64 * 1024;
const FINGERPRINT_BYTES = 256;
const NEWLINE = 0x0a;

/** Gets each line, or null and the start of one that is over the limit. */
export type LineSink = (line: string | null, start?: string) => void;

/** `bytes` ends with a newline. It is decoded in small pieces, which are much kinder to the garbage collector. */
function splitLines(bytes: Buffer, sink: LineSink): void {
  const decoder = new TextDecoder();
  for (let start = 0; start < bytes.length; ) {
    const end = bytes.indexOf(NEWLINE, Math.min(start + PIECE_BYTES, bytes.length - 1)) + 1;
    for (const line of decoder.decode(bytes.subarray(start, end)).split('\n')) if (line.length > 1) sink(line);
    start = end;
  }
}

export class LogFile {
  readonly identity: string;
  /** Always the start of a line, unless one over the limit is being skipped. A half-written line is read again. */
  position = 0;
  #handle: FileHandle;
  /** The bytes before `position`. If they have changed, the file was truncated, however much it has grown since. */
  #fingerprint: Buffer = Buffer.alloc(0);
  #skipping = false;

  private constructor(handle: FileHandle, identity: string) {
    this.#handle = handle;
    this.identity = identity;
  }

  static async open(path: string): Promise<LogFile> {
    const handle = await open(path);
    return new LogFile(handle, identityOf(await handle.stat({ bigint: true })));
  }

  close(): Promise<void> {
    return this.#handle.close();
  }

  async #read(position: number, length: number, into = Buffer.allocUnsafe(length)): Promise<Buffer> {
    return into.subarray(0, (await this.#handle.read(into, 0, length, position)).bytesRead);
  }

  /**
   * Bisects to shortly before the first line of time `from`. A stretch in which no line has a time might be inside the
   * window, unless it is the hole of zeros that `copytruncate` can leave.
   */
  async seek(from: number, timeOf: (line: string) => number | undefined): Promise<void> {
    let [low, high] = [0, (await this.#handle.stat()).size];
    while (high - low > PIECE_BYTES) {
      const middle = Math.floor((low + high) / 2);
      const piece = await this.#read(middle, PIECE_BYTES);
      const lines = String(piece).split('\n').slice(1, -1);
      let at: number | undefined;
      for (const line of lines) at ??= timeOf(line);
      if (at === undefined ? piece[0] === 0 : at < from) low = middle;
      else high = middle;
    }
    this.position = low;
    this.#skipping = low > 0;
  }

  /** Whether this file has what `reader` has read: false for itself after a truncation, true for logrotate's copy. */
  async continues(reader: LogFile): Promise<boolean> {
    const seen = reader.#fingerprint;
    return seen.equals(await this.#read(reader.position - seen.length, seen.length));
  }

  rewind(): void {
    [this.position, this.#fingerprint, this.#skipping] = [0, Buffer.alloc(0), false];
  }

  /** Returns whether it got to where the file ended when it began. */
  async drain(sink: LineSink, mustPause: () => boolean): Promise<boolean> {
    const { size } = await this.#handle.stat();
    const space = Buffer.allocUnsafe(Math.max(0, Math.min(size - this.position, LINE_LIMIT_BYTES + 1)));
    while (this.position < size) {
      if (mustPause()) return false;
      const chunk = await this.#read(this.position, Math.min(space.length, size - this.position), space);
      let end = chunk.lastIndexOf(NEWLINE) + 1;
      if (end === 0 && chunk.length <= LINE_LIMIT_BYTES) break;
      if (end === 0) {
        if (!this.#skipping) sink(null, String(chunk));
        [end, this.#skipping] = [chunk.length, true];
      } else {
        const start = this.#skipping ? chunk.indexOf(NEWLINE) + 1 : 0;
        this.#skipping = false;
        splitLines(chunk.subarray(start, end), sink);
      }
      this.#fingerprint = Buffer.from(chunk.subarray(Math.max(0, end - FINGERPRINT_BYTES), end));
      this.position += end;
    }
    return true;
  }
}

export const identityOf = ({ dev, ino }: { dev: bigint; ino: bigint }): string => `${dev}:${ino}`;
