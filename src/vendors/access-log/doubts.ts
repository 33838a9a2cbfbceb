// What a log holds that could not be read in full. Each such thing becomes a gap or a note.
import { SECOND_MS } from '../../core/numbers.js';
import { excerpt } from '../../kit/net/answers.js';
import { looksLikeAgent } from './agents.js';
import type { Line } from './line.js';
import type { Unparsed } from './parse.js';
import type { Moment } from './requests.js';

export interface Doubt {
  detail: string;
  next: string;
}

const MOST_LISTED = 3;
const GRPC_METHOD = /^\/(?:\w+\.)+[A-Z]\w*\/[A-Z]\w*$/;

/** A sample is for seeing the format. Its queries and credentials are no part of that. */
const sampleOf = (line: string): string =>
  excerpt(line)
    .replace(/\?[^\s"]+/g, '?…')
    .replace(/\b(Bearer|Basic) [^\s"]+/gi, '$1 …');

export class Doubts {
  readonly formats = new Set<string>();
  #skipped: Unparsed | undefined;
  /** The latest line that could not be parsed and seems to be a failed request. */
  #lost: { text: string; at: number } | undefined;
  /** Such a line that shows no time. It is no later than the next line that does. */
  #undated: string | undefined;
  /** A line that could not be parsed begins a request of Rails. */
  #isRails = false;
  #agentField: string | undefined;
  /** The field that is read as the user agent has held one. */
  #readsAgents = false;
  #durationField: string | undefined;
  #unclear = new Set<string>();
  #hidesGrpcStatus = false;
  #possibleLimitAt = 0;

  addUnparsed(line: Unparsed, { writtenAfter, readAt }: Moment): void {
    this.#skipped ??= line;
    this.#isRails ||= /\bStarted [A-Z]+ "\//.test(line.unparsed);
    // A line that appeared during the run is inside the window, whatever is left of its time.
    const at = writtenAfter > 0 ? readAt : line.at;
    if (!Number.isNaN(at)) this.#date(at);
    if (!line.failed) return;
    this.#undated = line.unparsed;
    if (!Number.isNaN(at)) this.#date(at);
  }

  #date(at: number): void {
    if (this.#undated !== undefined && at >= (this.#lost?.at ?? 0)) this.#lost = { text: this.#undated, at };
    this.#undated = undefined;
  }

  addParsed(line: Line): void {
    this.#date(line.at);
    this.#readsAgents ||= line.agent !== undefined && looksLikeAgent(line.agent);
    if (this.formats.size < MOST_LISTED) this.formats.add(line.format);
  }

  addRequest(line: Line): void {
    this.#agentField ??= line.unreadAgent;
    if (line.durationMs === undefined) this.#durationField ??= line.unreadDuration;
    if (line.unclear && this.#unclear.size < MOST_LISTED) this.#unclear.add(line.unclear);
    this.#hidesGrpcStatus ||=
      line.grpcStatus === undefined &&
      line.status === 200 &&
      line.target.includes('.') &&
      GRPC_METHOD.test(line.target);
  }

  addPossibleLimit({ at }: Line): void {
    this.#possibleLimitAt = Math.max(this.#possibleLimitAt, at);
  }

  /** Set if users cannot be told from monitors, so that no request may count. */
  unreadFormat(): Doubt | undefined {
    if (this.formats.size === 0 && this.#skipped)
      return {
        detail: `no line can be parsed, for example: ${sampleOf(this.#skipped.unparsed)}`,
        next: this.#isRails
          ? 'Tag the lines of Rails with config.log_tags = [:request_id].'
          : 'Use a known format, or JSON lines with a time, a status and a path. Name their fields in traffic.accessLog.fields: time, status, path and agent.',
      };
    if (this.#agentField === undefined || this.#readsAgents) return undefined;
    return {
      detail: `the user agent seems to be in the field ${this.#agentField}, which is not read, so monitors would count as users`,
      next: `Set traffic.accessLog.fields.agent to ${this.#agentField}, or to false if that is no user agent.`,
    };
  }

  /** Set if the requests that were read can fail the release, but are not enough to pass it. */
  unreadPart(windowStart: number, live: number | null, needsDurations: boolean): Doubt | undefined {
    const lost = this.#undated ?? (this.#lost && this.#lost.at >= windowStart ? this.#lost.text : undefined);
    if (lost !== undefined)
      return {
        detail: `a line that cannot be parsed seems to be a 5xx: ${sampleOf(lost)}`,
        next: "Look at that request, and fix the log's format. In JSON, put the upstream fields in quotes: after a retry they are lists.",
      };
    if (live !== null && this.#possibleLimitAt + SECOND_MS > live)
      return {
        detail: 'nginx answered 503 by itself while the app was answering, which is a rate limit or a short outage',
        next: 'Let limits answer 429 (limit_req_status, or limit-req-status-code in ingress-nginx), or log $limit_req_status.',
      };
    if (!needsDurations || this.#durationField === undefined) return undefined;
    return {
      detail: `the unit of the field ${this.#durationField} is not known`,
      next: 'Set traffic.accessLog.durationUnit to s, ms, us or ns.',
    };
  }

  notes(path: string): string[] {
    const skipped = this.#skipped;
    return [
      skipped?.wrapped && `Output in ${path} that is no request was skipped`,
      skipped?.wrapped === false &&
        `Lines of ${path} that cannot be parsed were skipped, such as: ${sampleOf(skipped.unparsed)}`,
      this.#unclear.size > 0 && `Some requests in ${path} count neither way: ${[...this.#unclear].join('; ')}`,
      this.#hidesGrpcStatus &&
        `${path} has gRPC calls without their gRPC status, so their failures are not seen. Log it as grpc_status`,
    ].filter((note) => typeof note === 'string');
  }
}
