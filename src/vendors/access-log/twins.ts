// A request that both a router and the app have written to one log, as on Heroku, counts once.
import { addTo, SECOND_MS } from '../../core/numbers.js';
import { normalPath } from '../../core/paths.js';
import type { Line } from './line.js';

/** A line waits at least this long for its twin, and at most twice as long. Heroku's router gives up after 30 s. */
const WAIT_MS = 30 * SECOND_MS;
const MOST_WAITING = 50_000;
const WRITERS = ['router', 'proxy', 'app'] as const;

type Writer = (typeof WRITERS)[number];

/** The combined format may be a proxy's or an app server's. Either way it is not the line of the other two. */
const writerOf = ({ format, ownLog }: Line): Writer =>
  ownLog || format.startsWith('Rails') ? 'app' : format.startsWith('Heroku') ? 'router' : 'proxy';

/**
 * Takes the lines of one log in order. Of the lines with the same method, path and status, as many count as the writer
 * with the most has. So what only one of them logs, such as the router's timeout, is never lost.
 */
export class Twins {
  /** The last line, until the log has shown a second writer. */
  #only: Line | undefined;
  #hasSeveral = false;
  /** How many lines each writer has yet to write of requests that have been counted. */
  #owed = new Map<string, number>();
  #older = new Map<string, number>();
  #since = 0;

  isRepeat(line: Line): boolean {
    if (!this.#hasSeveral) {
      const last = this.#only;
      this.#only = line;
      if (!last || last.format === line.format || writerOf(last) === writerOf(line)) return false;
      this.#hasSeveral = true;
      this.#pair(last);
    }
    return this.#pair(line);
  }

  #pair(line: Line): boolean {
    if (line.at - this.#since > WAIT_MS || this.#owed.size > MOST_WAITING) {
      this.#older = line.at - this.#since > 2 * WAIT_MS ? new Map() : this.#owed;
      [this.#owed, this.#since] = [new Map(), line.at];
    }
    const [writer, request] = [writerOf(line), `${line.method} ${line.status} ${normalPath(line.target)}`];
    const key = `${writer} ${request}`;
    const owed = [this.#older, this.#owed].find((some) => some.get(key));
    if (owed) addTo(owed, key, -1);
    else for (const other of WRITERS) if (other !== writer) addTo(this.#owed, `${other} ${request}`, 1);
    return owed !== undefined;
  }
}
