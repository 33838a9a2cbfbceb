// Spans and logs: a place to see the release's tag, and the only one to see a 5xx when no traffic source is set.
import { z } from 'zod';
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

/** Null if the server has no dataset of this kind. */
export async function readTraceTags(api: SentryApi, via: 'span' | 'log', from: number): Promise<Traces['tags'] | null> {
  const missing = api.setup.shared.one(`${api.key} missing datasets`, () => new Set<string>());
  for (const dataset of DATASETS[via].filter((name) => !missing.has(name))) {
    const rows = await ifAvailable(search(api, { dataset, fields: tagFields, from, partial: true }));
    if (rows)
      return rows.map(({ release, environment, 'max(timestamp)': lastAt }) => ({ via, release, environment, lastAt }));
    missing.add(dataset);
  }
  return null;
}

/** Stored spans, not the count that Sentry scales up by the sample rate. */
async function serverErrorsSince(api: SentryApi, policy: Policy, from: number): Promise<Traces['serverErrors'] | null> {
  const fields = {
    'url.path': z.string().nullable(),
    'user_agent.original': z.string().nullable(),
    'count_sample()': amount,
  };
  const query = `${ownTags(policy)} is_transaction:true span.op:http.server http.response.status_code:[500,501,502,503,504]`;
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

  async function tagsOf({ policy, notBefore }: Poll): Promise<Traces['tags']> {
    const from = sharedStart(policy);
    const reads = await Promise.allSettled(
      (['span', 'log'] as const).map((via) =>
        api.setup.shared.recent(`${api.key} ${via}s ${from}`, notBefore, () => readTraceTags(api, via, from)),
      ),
    );
    const tags = reads.flatMap((read) => (read.status === 'fulfilled' ? (read.value.value ?? []) : []));
    // One dataset that is down must not hide the tag in the other.
    const failure = reads.find((read) => read.status === 'rejected');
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
