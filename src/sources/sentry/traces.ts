// Spans and logs: a place to see the release's tag, and the only one to see a 5xx when no traffic source is set.

import { z } from 'zod';
import { eventsFrom } from '../../core/facts/tracker.js';
import { ceilTo, HOUR_MS, SECOND_MS, sumOf } from '../../core/numbers.js';
import type { ReadingOf } from '../../core/observations.js';
import { isIgnored, normalPath } from '../../core/paths.js';
import { type Policy, sourcesOf } from '../../core/policy.js';
import { isOurs } from '../../core/releases.js';
import { Gap, type Poll, type Source } from '../source.js';
import { ifAvailable, type SentryApi } from './api.js';
import { amount, mostTelling, ownTags, search, searchParams, sharedStart, stamp, tagValue } from './events.js';

type Traces = ReadingOf<'traces'>;

const tagFields = { release: tagValue, environment: tagValue, 'max(timestamp)': stamp };
/** Servers from before the span store have `transactions`. */
const DATASETS = { span: ['spans', 'transactions'], log: ['logs'] };

const SERVER_ERRORS = Array.from({ length: 100 }, (_, index) => 500 + index).join(',');

const missingOf = (api: SentryApi): Set<string> =>
  api.setup.shared.one(`${api.key} missing datasets`, () => new Set<string>());

/** Null if the server has no dataset of this kind. */
export async function readTraceTags(api: SentryApi, via: 'span' | 'log', from: number): Promise<Traces['tags'] | null> {
  const missing = missingOf(api);
  for (const dataset of DATASETS[via].filter((name) => !missing.has(name))) {
    const rows = await ifAvailable(search(api, { dataset, fields: tagFields, from, partial: true }));
    if (rows)
      return rows.map(({ release, environment, 'max(timestamp)': lastAt }) => ({ via, release, environment, lastAt }));
    missing.add(dataset);
  }
  return null;
}

/** Only `count()` is documented for logs. Without a newest time, all that a row shows is that it came after `from`. */
async function countLogTags(api: SentryApi, from: number): Promise<Traces['tags'] | null> {
  const missing = missingOf(api);
  const fields = { release: tagValue, environment: tagValue, 'count()': amount };
  const rows = missing.has('counted logs')
    ? null
    : await ifAvailable(search(api, { dataset: 'logs', fields, from, partial: true }));
  if (!rows) missing.add('counted logs');
  return (
    rows
      ?.filter((row) => row['count()'] > 0)
      .map(({ release, environment }) => ({ via: 'log', release, environment, lastAt: from })) ?? null
  );
}

/** Stored spans, not the count that Sentry scales up by the sample rate. */
async function serverErrorsSince(api: SentryApi, policy: Policy, from: number): Promise<Traces['serverErrors'] | null> {
  const fields = {
    'url.path': z.string().nullable(),
    'user_agent.original': z.string().nullable(),
    'count_sample()': amount,
  };
  const query = `${ownTags(policy)} is_transaction:true span.op:http.server http.response.status_code:[${SERVER_ERRORS}]`;
  const rows = await ifAvailable(search(api, { dataset: 'spans', fields, query, from, partial: true }));
  const real = rows?.filter(
    (row) =>
      !isIgnored(policy, normalPath(row['url.path'] ?? '/')) &&
      !/^(prodproof|kube-probe)\//.test(row['user_agent.original'] ?? ''),
  );
  return real ? { from, count: sumOf(real, (row) => row['count_sample()']) } : null;
}

export function tracesSource(api: SentryApi, startedAt: number): Source {
  const { org, project } = api.config;
  let hasStatuses = true;
  let reported = false;

  async function tagsOf({ policy, view, notBefore }: Poll): Promise<Traces['tags']> {
    const from = sharedStart(policy);
    const read = async (via: 'span' | 'log'): Promise<Traces['tags'] | null> => {
      const { value } = await api.setup.shared.recent(`${api.key} ${via}s ${from}`, notBefore, () =>
        readTraceTags(api, via, from),
      );
      return (
        value ?? (via === 'log' && view.windowStart !== null ? countLogTags(api, eventsFrom(view.windowStart)) : null)
      );
    };
    const reads = await Promise.allSettled([read('span'), read('log')]);
    const tags = reads.flatMap((one) => (one.status === 'fulfilled' ? (one.value ?? []) : []));
    // One dataset that is down must not hide the tag in the other.
    const failure = reads.find((one) => one.status === 'rejected');
    if (failure && (tags.length === 0 || !(failure.reason instanceof Gap))) throw failure.reason;
    return mostTelling(tags, (tag) => Number(isOurs(policy, tag)));
  }

  return {
    id: 'sentry:traces',
    role: 'traces',
    name: `Sentry spans and logs of ${org}/${project}`,
    reproduce: api.reproduce(
      api.orgPath('events'),
      searchParams({
        dataset: 'spans',
        fields: { release: tagValue, 'http.response.status_code': amount, 'count_sample()': amount },
        query: `project:${project} is_transaction:true`,
        from: startedAt - HOUR_MS,
      }),
    ),
    async read(poll) {
      const { policy, view } = poll;
      const needsStatuses = sourcesOf(policy, 'traffic').length === 0;
      if (view.tagSeen && reported && !needsStatuses) return null;
      reported = true;
      const tags = view.tagSeen ? [] : await tagsOf(poll);
      if (!needsStatuses || !hasStatuses || view.live === null) return { kind: 'traces', tags };
      const serverErrors = await serverErrorsSince(api, policy, ceilTo(view.live, SECOND_MS));
      hasStatuses = serverErrors !== null;
      return { kind: 'traces', tags, serverErrors: serverErrors ?? undefined };
    },
  };
}
