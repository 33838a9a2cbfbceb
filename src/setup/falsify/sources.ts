// The real rules, on real reads of things that do not exist.
import type { Loaded } from '../../config/load.js';
import { hasTracker, namedIn } from '../../config/vendors.js';
import { falsifyErrors } from './errors.js';
import { broken, look, nonsense, type Trial, verdictOn } from './trial.js';

/** With no tracker, something else must tell the releases apart. */
async function falsifyNaming(loaded: Loaded): Promise<Trial[]> {
  const seen = await look(loaded, { release: nonsense() }, ['probe', 'traffic']);
  const found = seen.judge('release');
  return [
    verdictOn('release', 'a release that never existed', found?.status !== 'pass', found?.summary),
    { mark: 'n/a', topic: 'tracker', text: 'there is no tracker' },
  ];
}

export async function falsifyTracker(loaded: Loaded): Promise<Trial[]> {
  if (!hasTracker(loaded.config)) return falsifyNaming(loaded);
  const seen = await look(loaded, { release: nonsense(), containers: [] }, ['errors', 'sessions', 'drops', 'traces']);
  if (seen.gap) return [broken('tracker', seen.gap)];
  const ids = ['release', ...(namedIn('traffic', loaded.config.traffic).length > 0 ? [] : ['traffic'])];
  const trials = ids.map((id): Trial => {
    const found = seen.judge(id);
    if (found?.reason === 'not_measurable') return { mark: 'BROKEN', topic: id, text: found.summary, next: found.next };
    return verdictOn(id, 'a release that never existed', found?.status !== 'pass', found?.summary);
  });
  return [...trials, await falsifyErrors(loaded, seen)];
}

export async function falsifyTraffic(loaded: Loaded): Promise<Trial[]> {
  const { traffic } = loaded.config;
  const [named] = namedIn('traffic', traffic);
  if (!named) return [];
  const { vendor, section } = named;
  const own = await look(loaded, { containers: [] }, ['traffic']);
  if (own.gap) return [broken('traffic', own.gap)];
  if (!vendor.withCounter) {
    const paths = { [`/${nonsense()}`]: 1 };
    const found = (
      await look(loaded, { containers: [], traffic: { ...traffic, minRequests: 1, paths } }, ['probe', 'traffic'])
    ).judge('traffic');
    return [verdictOn('traffic', 'a path that does not exist', found?.status !== 'pass', found?.summary)];
  }
  const changed = { [vendor.key]: vendor.withCounter(section, nonsense('_')) };
  const { gap } = await look(loaded, { containers: [], traffic: { ...traffic, ...changed } }, ['traffic']);
  return [verdictOn('traffic', 'a counter that does not exist', gap !== undefined, gap?.text)];
}

export function falsifyContainers(loaded: Loaded): Promise<Trial[]> {
  return Promise.all(
    loaded.config.containers.map(async (entry): Promise<Trial> => {
      const real = await look(loaded, { containers: [entry] }, ['containers']);
      const found = real.judge('containers');
      if (real.gap) return broken('containers', real.gap);
      if (found?.reason === 'no_match')
        return { mark: 'BROKEN', topic: 'containers', text: found.summary, next: found.next };
      const changed = (await look(loaded, { containers: [{ ...entry, image: nonsense() }] }, ['containers'])).judge(
        'containers',
      );
      return verdictOn('containers', 'an image that does not exist', changed?.status !== 'pass', changed?.summary);
    }),
  );
}
