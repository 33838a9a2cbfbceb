// Checks run each time that the release goes live, one after another: the required ones first, each group in the config's order.
import { quote } from '../core/words.js';
import { pathOf } from '../kit/own-requests.js';
import type { Poll, Report, Setup, Source } from '../kit/source.js';
import { curlFor } from '../probes/visit.js';
import { attach } from './attach.js';
import type { CheckConfig } from './config.js';
import { type Performer, performerOf } from './perform.js';

function reproduceOf({ cmd, file, scope, base, http = [] }: CheckConfig): string {
  if (scope) return `git diff --name-only --merge-base ${quote(base ?? 'origin/HEAD')}; git status --short`;
  if (file !== undefined) return `cat ${quote(file)}`;
  return (
    cmd ??
    http
      .map((step) => (step.times > 1 ? `for i in $(seq ${step.times}); do ${curlFor(step)}; done` : curlFor(step)))
      .join('; ')
  );
}

async function run(
  check: CheckConfig,
  perform: Performer,
  setup: Setup,
  { signal, folder, onSent }: Poll,
): Promise<Report | null> {
  if (signal.aborted) return null;
  const began = Date.now();
  const performed = await perform(signal, onSent);
  if (check.attach.length === 0 || folder === undefined) return { kind: 'check', began, ...performed };
  const { attachments, problem } = await attach(check, setup, folder);
  const incomplete =
    problem &&
    performed.result === 'pass' &&
    ({ result: 'broken', detail: `an attachment is missing: ${problem}` } as const);
  return { kind: 'check', began, ...performed, attachments, ...incomplete };
}

export function checkSources(checks: CheckConfig[], setup: Setup): Source[] {
  let queue: Promise<unknown> = Promise.resolve();
  const inOrder = checks.toSorted((a, b) => Number(b.required) - Number(a.required));
  const runners = inOrder.flatMap((check) => {
    const perform = performerOf(check, setup);
    return perform ? { check, perform } : [];
  });
  let round: { live: number; results: Promise<Report | null>[] } | undefined;
  /** Each check's own, so that its requests are stored under its name. */
  const polls: Poll[] = [];
  const startAll = (poll: Poll): Promise<Report | null>[] =>
    runners.map(({ check, perform }, index) => {
      // Once the release has gone live again, what is left of the round before would count for nothing.
      const result = queue.then(() =>
        round?.live === poll.view.live ? run(check, perform, setup, polls[index] ?? poll) : null,
      );
      queue = result.catch(() => {});
      return result;
    });

  return runners.map(({ check }, index) => {
    let ranFor: number | undefined;
    return {
      id: `check:${check.id}`,
      role: 'check',
      name: check.id,
      reproduce: reproduceOf(check),
      ownPaths: check.http?.map(({ url }) => pathOf(url)),
      async read(poll) {
        const { live } = poll.view;
        polls[index] = poll;
        if (live === null || live === ranFor) return null;
        ranFor = live;
        if (round?.live !== live) round = { live, results: startAll(poll) };
        return (await round.results[index]) ?? null;
      },
    };
  });
}
