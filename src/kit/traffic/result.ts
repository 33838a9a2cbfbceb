// What became of the requests of one series.
import { fitsGlob } from '../../core/glob.js';
import { CLIENT_GAVE_UP } from '../../core/rows.js';
import type { FailWhen, LabelNames } from './config.js';
import type { Exporter } from './exporters.js';
import { grpcResult } from './grpc.js';
import { firstOf, type Labels, parseStatus, plainName, STATUS_LABELS } from './labels.js';

export interface Result {
  /** 0 counts neither way. */
  status: number;
  failure?: string;
}

export interface ResultRules {
  labels: LabelNames;
  failWhen?: FailWhen;
}

const GRPC_LABELS = ['grpc_code', 'grpc_status', 'grpc_status_code', 'grpc_response_status', 'rpc_grpc_status_code'];
/** These are empty for a good request, and Prometheus drops an empty label. */
export const EXCEPTION_LABELS = ['exception', 'exception_type', 'error_type', 'error'];
/** A filter on one of these could hide failures. */
export const RESULT_LABELS = [
  ...[...STATUS_LABELS, ...GRPC_LABELS, ...EXCEPTION_LABELS],
  ...['envoy_response_code', 'envoy_response_code_class', 'classification', 'outcome'],
];
const NO_EXCEPTION = /^(none|null|nil|no|false|0|-|n\/a|ok|success|undefined)$/i;
/** What frameworks throw when the client hangs up. */
const CLIENT_LEFT = /abort|cancell?ed|AsyncRequestNotUsable|EofException|ConnectionReset|ClosedChannel/i;
/** What Spring throws when a stream is left open until it times out. */
const STREAM_TIMED_OUT = /AsyncRequestTimeout/i;

/** A label by the name that the config gives it. */
export const labelNamed = (labels: Labels, name: string): string | undefined =>
  labels[plainName(name).replace(/^exported_/, '')] || undefined;

/** The label and value by which `traffic.failWhen` calls these requests failed. */
export function listedFailure(failWhen: FailWhen, read: (name: string) => string | undefined): string | undefined {
  for (const [name, patterns] of Object.entries(failWhen)) {
    const value = read(name);
    if (value && patterns.some((pattern) => fitsGlob(pattern.toLowerCase(), value.toLowerCase())))
      return `${name}=${value}`;
  }
  return undefined;
}

/** A counter of jobs has no status. What `failWhen` does not list is good there. */
const isJudgedByFailWhen = (labels: Labels, { failWhen = {} }: ResultRules): boolean =>
  Object.entries(failWhen).some(
    ([name, patterns]) =>
      EXCEPTION_LABELS.includes(name) ||
      (labelNamed(labels, name) !== undefined && !patterns.some((pattern) => /^\d\d\d$/.test(pattern))),
  );

export function statusLabels(exporter: Exporter, labels: Labels, { labels: names }: ResultRules): string[] {
  if (names.status === false) return [];
  const values = names.status ? [labelNamed(labels, names.status)] : exporter.status.map((name) => labels[name]);
  return values.filter((value): value is string => Boolean(value));
}

function answerOf(exporter: Exporter, labels: Labels, rules: ResultRules): Result | undefined {
  const grpc = firstOf(labels, GRPC_LABELS) ?? exporter.grpcStatus?.(labels);
  const http = statusLabels(exporter, labels, rules)
    .filter((value) => grpc === undefined || value.length > 2)
    .map(parseStatus)
    .find((status) => status !== undefined);
  if (grpc !== undefined && (http ?? 200) === 200) return grpcResult(grpc);
  if (http !== undefined) return { status: http };
  const isGood = rules.labels.status === false || isJudgedByFailWhen(labels, rules);
  return isGood ? { status: 200 } : undefined;
}

function exceptionOf(labels: Labels): string | undefined {
  for (const name of EXCEPTION_LABELS) {
    const value = labels[name];
    if (value && !NO_EXCEPTION.test(value)) return value;
  }
  // Linkerd calls some of a client's gRPC errors failures, so the code decides where there is one.
  return labels.classification === 'failure' && !labels.grpc_status ? 'classification=failure' : undefined;
}

/** Undefined if the labels do not say. */
export function resultOf(exporter: Exporter, labels: Labels, rules: ResultRules): Result | undefined {
  const answer = answerOf(exporter, labels, rules);
  if (answer && (answer.status >= 500 || answer.failure)) return answer;
  const listed = rules.failWhen && listedFailure(rules.failWhen, (name) => labelNamed(labels, name));
  if (listed) return { status: answer?.status || 200, failure: listed };

  if (exporter.hasClientLeft?.(labels)) return { status: CLIENT_GAVE_UP };
  const exception = exceptionOf(labels);
  if (exception === undefined) return answer && exporter.isOwnAnswer?.(answer.status, labels) ? { status: 0 } : answer;
  // An exception that was turned into a 4xx or a redirect was handled on purpose.
  if (answer && answer.status >= 400) return answer;
  if (CLIENT_LEFT.test(exception)) return { status: CLIENT_GAVE_UP };
  if (STREAM_TIMED_OUT.test(exception) || (answer && (answer.status === 0 || answer.status >= 300)))
    return { status: 0 };
  if (!answer && statusLabels(exporter, labels, rules).length > 0) return undefined;
  return { status: answer?.status ?? 200, failure: exception };
}
