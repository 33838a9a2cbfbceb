// Turns the lines of one log into requests, notes and gaps.
import type { ReadingOf } from '../../core/observations.js';
import { isIgnored, normalPath } from '../../core/paths.js';
import type { Policy } from '../../core/policy.js';
import { list } from '../../core/words.js';
import { Gap, type Settings } from '../../kit/source.js';
import type { PathNames } from '../../kit/traffic/rows.js';
import type { AccessLogConfig } from './config.js';
import { Doubts } from './doubts.js';
import { ListedFailures } from './fail-when.js';
import { limitTest } from './limits.js';
import type { Line } from './line.js';
import { lineMatcher } from './match.js';
import { type LogParser, logParser } from './parse.js';
import { LoggedRequests, type Moment } from './requests.js';
import { inferZone } from './time.js';

type Found = Pick<ReadingOf<'requests'>, 'batches' | 'filtered' | 'format'> & { notes: string[] };

/** The user agents of more monitors, and those that the config gives to the probes. */
export const moreAgentsOf = ({ ignoreAgents }: AccessLogConfig, { probes }: Settings): string[] => [
  ...ignoreAgents,
  ...probes.flatMap(({ headers = {} }) =>
    Object.entries(headers).flatMap(([name, value]) => (/^user-agent$/i.test(name) ? value : [])),
  ),
];

export class LogReader {
  /** The time of the last line. */
  newestAt = 0;
  readonly timeOf: LogParser['timeOf'];
  #path: string;
  #isOnlyLog: boolean;
  #needsDurations: boolean;
  #parser: LogParser;
  #matches: (line: Line) => boolean;
  #requests: LoggedRequests;
  #doubts = new Doubts();
  #mayBeLimit = limitTest();
  #listed: ListedFailures;
  #policy: Policy;
  #hasRequest = false;
  #hasMatched = false;
  #lastUnmatched: Line | undefined;
  /** The log has shown a known format with user agents, so lines of no known format are the app's other output. */
  #hasKnownFormat = false;

  constructor(path: string, config: AccessLogConfig, settings: Settings, policy: Policy, names: PathNames) {
    this.#path = path;
    this.#policy = policy;
    this.#listed = new ListedFailures(settings.traffic.failWhen);
    this.#isOnlyLog = config.path.length === 1;
    this.#needsDurations = settings.latency !== undefined;
    this.#parser = logParser(config, settings.traffic);
    this.timeOf = this.#parser.timeOf;
    this.#matches = lineMatcher(config.match);
    this.#requests = new LoggedRequests(
      policy,
      names,
      moreAgentsOf(config, settings),
      Object.keys(config.match).length > 0,
    );
  }

  /** The services whose lines have been counted. */
  get services(): Set<string> {
    return this.#requests.counted;
  }

  /** A null `text` is a line over the limit, of which only `start` is known. */
  add(text: string | null, start: string | undefined, moment: Moment): void {
    if (text === null) {
      this.#addOversized(start ?? '', moment);
      return;
    }
    const line = this.#parser.parse(text);
    if (!line) return;
    if ('unparsed' in line) this.#doubts.addUnparsed(line, moment);
    else if (!this.#isOtherOutput(line)) this.#addLine(line, moment);
    else this.#doubts.addUnparsed({ unparsed: text, failed: line.status >= 500, at: line.at, wrapped: true }, moment);
  }

  #addOversized(start: string, moment: Moment): void {
    const line = this.#parser.parse(start);
    const failed = line !== null && ('unparsed' in line ? line.failed : line.status >= 500);
    const unparsed = 'a line over the limit of 1 MB';
    this.#doubts.addUnparsed({ unparsed, failed, at: line?.at ?? Number.NaN, wrapped: false }, moment);
  }

  #isOtherOutput({ format, agent, unreadAgent }: Line): boolean {
    if (!format.startsWith('JSON') && !format.startsWith('logfmt')) this.#hasKnownFormat ||= agent !== undefined;
    else if (this.#hasKnownFormat) return agent === undefined && unreadAgent === undefined;
    return false;
  }

  #addLine(line: Line, moment: Moment): void {
    if (moment.writtenAfter > 0) inferZone(line, moment.readAt);
    this.newestAt = line.at;
    this.#doubts.addParsed(line);
    if (!this.#matches(line)) {
      this.#lastUnmatched = line;
      return;
    }
    this.#hasMatched = true;
    this.#listed.mark(line);
    const mayBeLimit = this.#mayBeLimit(line);
    if (mayBeLimit) line.unclear = 'a 503 that may be a rate limit';
    if (!this.#requests.add(line, moment)) return;
    this.#hasRequest = true;
    this.#doubts.addRequest(line);
    if (mayBeLimit && !isIgnored(this.#policy, normalPath(line.target))) this.#doubts.addPossibleLimit(line);
  }

  /** What has been read since the last call. Throws a `Gap` if no pass may rest on it. */
  take(windowStart: number, live: number | null): Found {
    const unread = this.#doubts.unreadFormat();
    if (unread) throw new Gap('unreadable', unread.detail, { next: unread.next });
    const notes = this.#doubts.notes(this.#path);
    if (!this.#hasMatched && this.#lastUnmatched) {
      const { backend = 'none', host = 'none' } = this.#lastUnmatched;
      const detail = `no line fits traffic.accessLog.match; the last one has backend ${backend} and host ${host}`;
      if (this.#isOnlyLog) throw new Gap('no_match', detail, { next: 'Correct traffic.accessLog.match.' });
      notes.push(`In ${this.#path}, ${detail}`);
    }
    const { batches, gap, note } = this.#requests.take(live ?? windowStart);
    const doubt = this.#doubts.unreadPart(windowStart, live, this.#needsDurations);
    if (doubt) throw new Gap('unreadable', doubt.detail, { next: doubt.next, batches });
    if (gap) throw new Gap('partial', gap.detail, { next: gap.next, batches });
    if (this.#hasRequest && this.#listed.unseen.size > 0) {
      const detail = `no line has the field ${list([...this.#listed.unseen])}, so failures cannot be seen`;
      throw new Gap('no_match', detail, {
        next: 'Correct the name in traffic.failWhen, or log the field on every line.',
        batches,
      });
    }

    const format = [...this.#doubts.formats].join(', ') || undefined;
    const filtered = this.#requests.hasAgents || format === undefined;
    if (note) notes.push(note);
    if (!filtered) notes.push(`${this.#path} has no user agents, so only ignorePaths keeps monitors from counting`);
    return { batches, filtered, format, notes };
  }
}
