// Stores records in an index of their own, and reads them with one of the tracker's sources.
import { randomUUID } from 'node:crypto';
import { call, store } from '../../support/opensearch.js';
import { Production } from '../../support/production.js';

export const newIndex = () => `lab-${randomUUID()}`;
export const ago = (seconds) => new Date(Date.now() - seconds * 1000).toISOString();

/** A record in ECS. The window of a read opens 20 seconds ago. */
export const ecs = ({ age = 5, version = '2.0.0', level = 'info', service = {}, ...more } = {}) => ({
  '@timestamp': ago(age),
  'log.level': level,
  service: { name: 'shop', version, environment: 'production', ...service },
  message: 'served',
  ...more,
});

export const failure = (message, more = {}) => ecs({ level: 'error', error: { type: 'TypeError', message }, ...more });
export const old = (more = {}) => ({ version: '1.0.0', age: 600, ...more });

/** A production whose tracker is an index of its own. */
export async function worldWith(url, section = {}, config = {}) {
  const [world, index] = [await Production.open(), newIndex()];
  const { tracker, ...rest } = config;
  Object.assign(world.config, { timeout: '2m', ...rest });
  world.config.tracker = { opensearch: { url, index: `${index}*`, service: 'shop', ...section }, ...tracker };
  return Object.assign(world, {
    index,
    add: (records, suffix = '') => store(url, index + suffix, records),
    create: (body, suffix = '') => call(`${url}/${index}${suffix}`, 'PUT', body),
  });
}

/** One read of `records`. */
export async function readErrors(url, records, section, config) {
  const windowStart = Date.now() - 20_000;
  const world = await worldWith(url, section, config);
  await world.add(records);
  return (await world.source('opensearch:errors'))({ windowStart });
}

export const countOf = ({ recount }, keep = () => true) =>
  (recount?.buckets ?? []).filter(keep).reduce((sum, { count }) => sum + count, 0);
