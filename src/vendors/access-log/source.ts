import { resolve } from 'node:path';
import { MINUTE_MS } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { quote } from '../../core/words.js';
import { Gap, type Setup, type Source } from '../../kit/source.js';
import { codeOf, messageOf } from '../../kit/usage-error.js';
import type { AccessLogConfig } from './config.js';
import { Follower } from './follower.js';
import { LogReader } from './reader.js';

/** Lines are only roughly in order of time. */
const DISORDER_MS = MINUTE_MS;
/** A long backlog is read over several polls, so that the run can report on it. */
const LONGEST_READ_MS = 5000;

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
  let opened: LogReader | undefined;
  const readerFor = (policy: Policy): LogReader => (opened ??= new LogReader(path, config, setup.config, policy));
  let caughtUpAt = 0;

  return {
    id,
    role: 'traffic',
    name: path,
    reproduce: `tail -n 20 ${quote(file)}`,
    close: () => follower.close(),
    async read({ policy, view: { windowStart, marks, live }, signal }) {
      if (windowStart === null) return null;
      const began = Date.now();
      const moment = { windowStart, marks, writtenAfter: caughtUpAt, readAt: began };
      const reader = readerFor(policy);
      const mustPause = (): boolean => signal.aborted || Date.now() - began > LONGEST_READ_MS;
      const caughtUp = await follower
        .read(windowStart - DISORDER_MS, reader.timeOf, (text, start) => reader.add(text, start, moment), mustPause)
        .catch((error) => Promise.reject(fileGap(error)));
      if (caughtUp) caughtUpAt = began;

      const { notes, ...found } = reader.take(windowStart, live);
      if (follower.truncated) notes.push(`${path} was truncated during the run, so the window may be incomplete`);
      return { kind: 'requests', ...found, through: caughtUp ? began : Math.min(began, reader.newestAt), notes };
    },
  };
}

export const accessLogSources = (config: AccessLogConfig, setup: Setup): Source[] =>
  config.path.map((path, index) => logSource(config, path, `log:${index}`, setup));
