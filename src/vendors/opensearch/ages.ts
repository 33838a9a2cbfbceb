// A kind of error is known if another release logged it before the window, and new only if a search that works finds none.
import { HOUR_MS } from '../../core/numbers.js';
import type { Issue } from '../../core/observations.js';
import { type Range, since } from '../../core/ranges.js';
import { Gap, type Poll } from '../../kit/source.js';
import { hasWords, type Query, type SearchApi } from './api.js';
import { namesOf } from './fields.js';
import { countGroups, type Group, isError, ofReleasesBefore } from './groups.js';
import { layoutsIn } from './layouts.js';
import { type Kind, KindSet, plainWordsOf, type RecordSearch, type Records, readRecords } from './records.js';

const HISTORY_DAYS = 7;
/** The newest errors of the past are read at once. If there are more, each kind that they lack gets a search of its own. */
const MOST_SAMPLED = 2000;
const MOST_SEARCHES_A_READ = 5;
const NO_HISTORY = `No other release has records in the ${HISTORY_DAYS} days before the window, so no error can be called new or known`;

interface History {
  range: Range;
  /** The control: other releases have records of some level. */
  exists: boolean;
  errors: Group[];
  kinds: KindSet;
  isWhole: boolean;
}

export class Ages {
  #api: SearchApi;
  #history: History | undefined;
  /** Those that need no further look. */
  #settled = new Map<string, Issue['age']>();
  #reported = new Map<string, Issue['age']>();

  constructor(api: SearchApi) {
    this.#api = api;
  }

  /** Whether all that the search matches was read. */
  async #collect(search: Omit<RecordSearch, 'most'>, kinds: KindSet, signal: AbortSignal): Promise<boolean> {
    const records: Records = new Map();
    const { unread } = await readRecords(this.#api, { ...search, most: MOST_SAMPLED }, records, signal);
    for (const { kind } of records.values()) if (kind) kinds.add(kind);
    return unread === 0;
  }

  async #historyBefore(until: number, { policy, signal }: Poll): Promise<History> {
    if (this.#history?.range.until === until) return this.#history;
    const range = { from: until - HISTORY_DAYS * 24 * HOUR_MS, until };
    const layouts = await layoutsIn(this.#api, range, signal);
    const groups = ofReleasesBefore(policy, await countGroups(this.#api, { layouts, range }, signal));
    const [errors, kinds] = [groups.filter(isError), new KindSet()];
    const isWhole = await this.#collect({ groups: errors, range }, kinds, signal);
    this.#settled.clear();
    this.#history = { range, exists: groups.length > 0, errors, kinds, isWhole };
    return this.#history;
  }

  #queryFor(kind: Kind): Query {
    const words = plainWordsOf(kind).join(' ');
    const names = namesOf(this.#api.config, words ? 'message' : 'errorType');
    return hasWords(names, words || kind.type);
  }

  async #search(kind: Kind, history: History, own: Group[], signal: AbortSignal): Promise<Issue['age']> {
    const [narrowedTo, control] = [this.#queryFor(kind), new KindSet()];
    const isWhole = await this.#collect(
      { groups: history.errors, range: history.range, narrowedTo },
      history.kinds,
      signal,
    );
    if (history.kinds.has(kind)) return 'known';
    // A message may be stored but not searchable. Then the same search misses this release's own records too.
    await this.#collect({ groups: own, range: since(history.range.until), narrowedTo }, control, signal);
    return isWhole && control.has(kind) ? 'new' : 'unknown';
  }

  async #settle(kinds: Kind[], own: Group[], from: number, poll: Poll): Promise<string[]> {
    const history = await this.#historyBefore(from, poll);
    if (!history.exists) return [NO_HISTORY];
    let searches = 0;
    for (const kind of kinds.filter(({ id }) => !this.#settled.has(id))) {
      if (history.kinds.has(kind)) this.#settled.set(kind.id, 'known');
      else if (history.isWhole) this.#settled.set(kind.id, 'new');
      else if (searches++ < MOST_SEARCHES_A_READ)
        this.#settled.set(kind.id, await this.#search(kind, history, own, poll.signal));
    }
    return [];
  }

  /** The issues that are news, or whose age has changed. Errors are reported also when their past cannot be read. */
  async describe(kinds: Kind[], own: Group[], from: number, poll: Poll): Promise<{ issues: Issue[]; notes: string[] }> {
    if (kinds.length === 0) return { issues: [], notes: [] };
    const notes = await this.#settle(kinds, own, from, poll).catch((error) => {
      if (error instanceof Gap) return [`The errors of earlier releases could not be read: ${error.message}`];
      throw error;
    });
    const issues = kinds
      .map(({ id, title }): Issue => ({ id, title, age: this.#settled.get(id) ?? 'unknown' }))
      .filter(({ id, age }) => this.#reported.get(id) !== age);
    for (const { id, age } of issues) this.#reported.set(id, age);
    return { issues, notes };
  }
}
