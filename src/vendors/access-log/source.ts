import { resolve } from 'node:path';
import { MINUTE_MS } from '../../core/numbers.js';
import { quote } from '../../core/words.js';
import { excerpt } from '../../kit/net/answers.js';
import { Gap, type Setup, type Source } from '../../kit/source.js';
import { codeOf, messageOf } from '../../kit/usage-error.js';
import { parseCombined } from './combined.js';
import type { AccessLogConfig } from './config.js';
import { Follower } from './follower.js';
import { jsonParser } from './json.js';
import type { Line } from './line.js';
import { LoggedRequests } from './requests.js';

/** Lines are only roughly in order of time. */
const DISORDER_MS = MINUTE_MS;
/** A long backlog is read over several polls, so that the run can report on it. */
const LONGEST_READ_MS = 5000;
const LOOKS_LIKE_5XX = /status": ?"?(\d{3}, )*5\d\d/i;

/** A sample is for seeing the format. Its queries and credentials are no part of that. */
const sampleOf = (line: string): string =>
  excerpt(line)
    .replace(/\?[^\s"]+/g, '?…')
    .replace(/\b(Bearer|Basic) [^\s"]+/gi, '$1 …');

function fileGap(error: unknown): unknown {
  if (error instanceof Gap || !codeOf(error)) return error;
  if (codeOf(error) !== 'EACCES') return new Gap('unreadable', messageOf(error));
  return new Gap('denied', messageOf(error), {
    next: 'Let this user read the log. On Debian, add it to the group adm.',
    question: 'Can this user be allowed to read the access log?',
  });
}

function logSource(config: AccessLogConfig, path: string, id: string, setup: Setup): Source {
  const file = resolve(setup.dir, path);
  const follower = new Follower(file);
  const parseJson = jsonParser(config, setup.config.traffic.labels);
  const filtersLines = Object.keys(config.match).length > 0;
  const parse = (text: string): Line | 'foreign' | null =>
    text.startsWith('{') ? parseJson(text) : filtersLines ? null : parseCombined(text);
  const everyLine = jsonParser({ ...config, match: {} }, setup.config.traffic.labels);
  const timeOf = (text: string): number | undefined =>
    ((text.startsWith('{') ? everyLine(text) : parseCombined(text)) as Line | null)?.at;
  const ownAgents = setup.config.probes.flatMap(({ headers = {} }) =>
    Object.entries(headers).flatMap(([name, value]) => (/^user-agent$/i.test(name) ? value : [])),
  );
  let requests: LoggedRequests | undefined;
  let [parsed, newestAt, caughtUpAt] = [0, 0, 0];
  let malformed: string | undefined;
  let lostFailure: string | undefined;

  return {
    id,
    role: 'traffic',
    name: path,
    reproduce: `tail -n 20 ${quote(file)}`,
    close: () => follower.close(),
    async read({ policy, view: { windowStart, marks }, signal }) {
      if (windowStart === null) return null;
      const began = Date.now();
      const moment = { windowStart, marks, writtenAfter: caughtUpAt, readAt: began };
      requests ??= new LoggedRequests(policy, [...config.ignoreAgents, ...ownAgents]);
      const into = requests;
      const sink = (text: string | null): void => {
        const line = text === null ? null : parse(text);
        if (line === 'foreign') parsed += 1;
        else if (line) {
          parsed += 1;
          newestAt = line.at;
          into.add(line, moment);
        } else if (text?.trim() !== '') {
          malformed ??= text === null ? 'a line over the limit of 1 MB' : sampleOf(text);
          if (text && caughtUpAt > 0 && LOOKS_LIKE_5XX.test(text)) lostFailure ??= sampleOf(text);
        }
      };
      const mustPause = (): boolean => signal.aborted || Date.now() - began > LONGEST_READ_MS;
      const caughtUp = await follower
        .read(windowStart - DISORDER_MS, timeOf, sink, mustPause)
        .catch((error) => Promise.reject(fileGap(error)));
      if (caughtUp) caughtUpAt = began;

      const next =
        'Use the combined format, or JSON lines with a time, a status and a path. Name other JSON fields in traffic.accessLog.fields.';
      if (parsed === 0 && malformed !== undefined)
        throw new Gap('unreadable', `no line can be parsed, for example: ${malformed}`, { next });
      if (lostFailure) {
        throw new Gap('unreadable', `a line that cannot be parsed seems to be a 5xx: ${lostFailure}`, {
          next: "Put the upstream fields in quotes in the log's format: after a retry they are lists.",
        });
      }
      const notes = [
        ...(malformed === undefined
          ? []
          : [`Lines of ${path} that cannot be parsed were skipped, such as: ${malformed}`]),
        ...(follower.truncated ? [`${path} was truncated during the run, so the window may be incomplete`] : []),
      ];
      return {
        kind: 'requests',
        batches: into.take(),
        through: caughtUp ? began : Math.min(began, newestAt),
        filtered: into.hasAgents || parsed === 0,
        notes,
      };
    },
  };
}

export const accessLogSources = (config: AccessLogConfig, setup: Setup): Source[] =>
  config.path.map((path, index) => logSource(config, path, `log:${index}`, setup));
