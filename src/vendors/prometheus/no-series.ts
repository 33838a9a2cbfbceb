// The gap for a selector that finds nothing, with the counter that its labels do have, if any.
import { Gap } from '../../kit/source.js';
import { COUNTER_NAME, likeliestCounter } from '../../kit/traffic/suggest.js';
import type { PrometheusApi } from './api.js';
import { printSelector, type Selector } from './selector.js';

export const CHECK_SELECTOR =
  'Check the name and labels in traffic.prometheus.selector, and that the app is being scraped. Some apps only show the counter after their first request.';

async function counterWith(
  api: PrometheusApi,
  { matchers }: Selector,
  now: number,
  signal: AbortSignal,
): Promise<string | undefined> {
  // Without labels the search would go through every service of the server.
  if (matchers.length === 0) return undefined;
  const named = { label: '__name__', operator: '=~', literal: JSON.stringify(COUNTER_NAME) };
  const query = `topk by (__name__) (1, ${printSelector({ name: '', matchers: [named, ...matchers] })})`;
  // It is only advice, so a server that refuses the query changes nothing.
  const found = await api
    .instant(query, now, signal)
    .catch((error) => (error instanceof Gap ? [] : Promise.reject(error)));
  return likeliestCounter(found.map(({ labels }) => [labels.__name__ ?? '', labels]));
}

export async function noSeries(api: PrometheusApi, selector: Selector, now: number, signal: AbortSignal): Promise<Gap> {
  const name = await counterWith(api, selector, now, signal);
  if (!name || name === selector.name) return new Gap('no_match', 'no series matches', { next: CHECK_SELECTOR });
  return new Gap('no_match', `no series matches; with these labels there is ${name}`, {
    next: `Set traffic.prometheus.selector to the app's counter of requests, such as ${printSelector({ ...selector, name })}.`,
  });
}
