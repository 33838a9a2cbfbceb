// What a run is waiting for: one line redrawn on a terminal, plain lines anywhere else.
import { clip, duration } from '../core/words.js';
import type { Progress } from '../run/options.js';
import { plain } from './plain.js';

const REDRAW_MS = 100;
/** In a log, a line that differs only in its numbers is repeated this often. */
const HEARTBEAT_MS = 15_000;
const QUIET_MS = 500;

export class ProgressLine {
  #stream: NodeJS.WriteStream;
  #redraws: boolean;
  #services: number;
  #running = new Map<string, Progress>();
  #warned = new Set<string>();
  #done = 0;
  #shown = { at: 0, shape: '' };

  constructor(stream: NodeJS.WriteStream, services: number) {
    this.#stream = stream;
    this.#services = services;
    this.#redraws = Boolean(stream.isTTY) && !process.env.CI && process.env.TERM !== 'dumb';
  }

  update(progress: Progress): void {
    this.#running.set(progress.service, progress);
    this.#warn(progress);
    const now = Date.now();
    if (progress.elapsedMs < REDRAW_MS || now - this.#shown.at < (this.#redraws ? REDRAW_MS : QUIET_MS)) return;
    const text = plain(this.#services > 1 ? this.#fleet() : describe(progress));
    const shape = text.replace(/\d[\d.,]*(ms|s|m|h)?( \d+[sm])?/g, '');
    if (!this.#redraws && shape === this.#shown.shape && now - this.#shown.at < HEARTBEAT_MS) return;
    this.#shown = { at: now, shape };
    const line = `[${duration(progress.elapsedMs)}] ${text}`;
    this.#stream.write(this.#redraws ? `\r${clip(line, (this.#stream.columns || 80) - 1)}\x1b[K` : `${line}\n`);
  }

  finish(service: string): void {
    this.#running.delete(service);
    this.#done += 1;
    if (this.#redraws) this.#stream.write('\r\x1b[K');
  }

  /** Says once that the timeout will not be met. */
  #warn({ service, forecast: [expected, ...choices] = [] }: Progress): void {
    if (expected === undefined || this.#warned.has(service)) return;
    this.#warned.add(service);
    const lines = [
      `warning: ${this.#services > 1 ? `${service}: ` : ''}${expected}. Expect "unproven", or run again in one of these ways:`,
      ...choices.map((choice) => `  - ${choice}`),
    ];
    this.#stream.write(`${this.#redraws ? '\r\x1b[K' : ''}${lines.map(plain).join('\n')}\n`);
  }

  #fleet(): string {
    const [first] = this.#running.values();
    return `${this.#done}/${this.#services} services done; ${first?.service} ${first && describe(first)}`;
  }
}

const describe = ({ phase, waitingFor }: Progress): string => `${phase}: ${waitingFor.join('; ') || 'reading'}`;
