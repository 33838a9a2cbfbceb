import { resolve } from 'node:path';
import { getOrCreate } from '../../core/numbers.js';
import type { Policy } from '../../core/policy.js';
import { quote } from '../../core/words.js';
import { baselineSource } from '../../kit/baseline.js';
import { Gap, type Setup, type Source } from '../../kit/source.js';
import { Past } from '../../kit/traffic/past.js';
import { PathNames } from '../../kit/traffic/rows.js';
import { codeOf, messageOf } from '../../kit/usage-error.js';
import type { AccessLogConfig } from './config.js';
import { Follower } from './follower.js';
import { DISORDER_MS, readPast } from './past.js';
import { LogReader } from './reader.js';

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

function logSource(path: string, id: string, setup: Setup, readerFor: (policy: Policy) => LogReader): Source {
  const file = resolve(setup.dir, path);
  const follower = new Follower(file);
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

export function accessLogSources(config: AccessLogConfig, setup: Setup): Source[] {
  const readers = new Map<string, LogReader>();
  let names: PathNames | undefined;
  const namesFor = (policy: Policy): PathNames => (names ??= new PathNames(policy));
  const logs = config.path.map((path, index) =>
    logSource(path, `log:${index}`, setup, (policy) =>
      getOrCreate(readers, `log:${index}`, () => new LogReader(path, config, setup.config, policy, namesFor(policy))),
    ),
  );
  const files = config.path.map((path) => resolve(setup.dir, path));
  const counted = (): string[] => [...readers.values()].flatMap(({ services }) => [...services]);
  const baseline = baselineSource({
    id: 'log:baseline',
    name: config.path.join(', '),
    reproduce: `head -n 20 ${files.map(quote).join(' ')}`,
    async read(range, { policy, signal }) {
      const fresh = (): Past => new Past(range, namesFor(policy), policy);
      const past = await readPast(fresh, { files, config, settings: setup.config, signal, counted }).catch((error) =>
        Promise.reject(fileGap(error)),
      );
      return past.reading();
    },
  });
  return [...logs, baseline];
}
