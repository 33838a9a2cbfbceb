import { readFileSync } from 'node:fs';
import { parse } from 'yaml';

/** Gives `world` a shipped example as its config, with only the addresses replaced and the waits shortened. */
export function useExample(world, name, replacements = {}) {
  let text = readFileSync(`${name.includes('/') ? '' : 'config/examples/'}${name}.yaml`, 'utf8');
  for (const [from, to] of Object.entries({ 'https://shop.example.com': world.url, ...replacements }))
    text = text.replaceAll(from, to);
  const example = parse(text);
  const { timeout, interval, stableFor, release } = world.config;
  world.config = {
    ...example,
    timeout,
    interval,
    stableFor,
    release,
    traffic: { ...example.traffic, minRequests: 20 },
    tracker: { ...example.tracker, settle: '200ms' },
  };
  world.env.TAG = '2.0.0';
}
