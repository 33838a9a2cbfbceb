// The 5xx answers among a release's sampled spans. Without a traffic source, nothing else shows them.
import { z } from 'zod';
import { sumOf } from '../../core/numbers.js';
import { isIgnored, normalPath } from '../../core/paths.js';
import type { Policy } from '../../core/policy.js';
import { isOurs } from '../../core/releases.js';
import type { SentryApi } from './api.js';
import { amount, ownTags, search, searchInBatch, tagValue } from './events.js';

/** The attribute's own name, `http.response.status_code`, is taken for a string and finds nothing. */
export const STATUS = 'http.response_status_code';
export const REQUESTS = 'is_transaction:true span.op:http.server';

/** Stored spans, not the count that Sentry scales up by the sample rate. */
const counted = { [STATUS]: z.coerce.number().catch(0), 'count_sample()': amount };

/** The statuses on this release's spans since the run began. A span with none has 0. */
export async function readStatuses(api: SentryApi, policy: Policy, notBefore: number): Promise<number[]> {
  const fields = { release: tagValue, environment: tagValue, ...counted };
  const request = { dataset: 'spans', fields, query: REQUESTS, from: policy.startedAt, partial: true };
  const { rows } = await searchInBatch(api, `statuses ${policy.startedAt}`, request, notBefore);
  return rows.filter((row) => isOurs(policy, row)).map((row) => row[STATUS]);
}

/** How many spans of real requests since `from` have one of these statuses. */
export async function countRealSpans(
  api: SentryApi,
  policy: Policy,
  statuses: number[],
  from: number,
): Promise<number> {
  const { rows } = await search(api, {
    ...{ dataset: 'spans', from, partial: true, mostPages: 3, sort: ['-count_sample()'] },
    fields: { 'url.path': z.string().nullable(), 'user_agent.original': z.string().nullable(), ...counted },
    query: `${ownTags(policy)} ${REQUESTS} ${STATUS}:[${statuses.join(',')}]`,
  });
  const real = rows.filter(
    (row) =>
      !isIgnored(policy, normalPath(row['url.path'] ?? '/')) &&
      !/^(prodproof|kube-probe)\//.test(row['user_agent.original'] ?? ''),
  );
  return sumOf(real, (row) => row['count_sample()']);
}
