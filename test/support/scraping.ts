import { Production } from './production.js';

/** Serves `pages` in turn, each a text or a function for one, and returns what the source made of each. */
export async function scraping(pages, traffic = {}, metrics = {}, more = {}) {
  const world = await Production.open();
  const queue = [...pages];
  world.app.metrics = (_, response) => {
    const page = queue.shift();
    response.end(typeof page === 'function' ? page() : page);
  };
  Object.assign(world.config, more);
  Object.assign(world.config.traffic, traffic);
  Object.assign(world.config.traffic.metrics, metrics);
  const read = await world.source('metrics:0');
  const seen = [];
  while (queue.length > 0) seen.push(await read());
  return seen;
}
