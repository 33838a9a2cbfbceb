// The real rules, on real reads of things that do not exist.
import type { Loaded } from '../../config/load.js';
import type { Config } from '../../config/schema.js';
import { namedIn } from '../../config/vendors.js';
import { decide } from '../../core/decide.js';
import type { Criterion } from '../../core/document.js';
import type { Observation } from '../../core/observations.js';
import type { Role } from '../../core/policy.js';
import { inspect } from '../../run/inspect.js';
import { nonsense, type Trial } from './trial.js';

interface Look {
  /** The first source that could not be read. */
  gap?: { text: string; next?: string };
  judge(id: string): Criterion | undefined;
}

/** Reads the sources of these roles twice, under a changed config. */
function look(loaded: Loaded, change: Partial<Config>, roles: Role[]): Promise<Look> {
  return inspect(
    { ...loaded, config: { ...loaded.config, checks: [], ...change } },
    async ({ sources, read, policy }) => {
      const wanted = sources.filter(({ role }) => roles.includes(role));
      const once = async (): Promise<Observation[]> =>
        (await Promise.all(wanted.map(read))).filter((seen) => seen !== null);
      const observations = [...(await once()), ...(await once())];
      const gap = observations.find((seen) => seen.kind === 'gap');
      const { findings } = decide(policy, observations, Date.now());
      return {
        gap: gap && { text: `${wanted.find(({ id }) => id === gap.source)?.name}: ${gap.detail}`, next: gap.next },
        judge: (id) => findings.find((finding) => finding.id === id),
      };
    },
  );
}

const broken = (topic: string, { text, next }: NonNullable<Look['gap']>): Trial => ({
  mark: 'BROKEN',
  topic,
  text,
  next,
});

const verdictOn = (topic: string, against: string, red: boolean, said: string | undefined): Trial =>
  red
    ? { mark: 'OK', topic, text: `goes red for ${against}: ${said}` }
    : { mark: 'FAKE', topic, text: `does not go red for ${against}` };

export async function falsifyTracker(loaded: Loaded): Promise<Trial[]> {
  const { gap, judge } = await look(loaded, { release: nonsense(), containers: [] }, [
    'errors',
    'sessions',
    'drops',
    'traces',
  ]);
  if (gap) return [broken('tracker', gap)];
  const ids = ['release', 'errors', ...(namedIn('traffic', loaded.config.traffic).length > 0 ? [] : ['traffic'])];
  return ids.map((id) => {
    const found = judge(id);
    if (found?.reason === 'not_measurable') return { mark: 'BROKEN', topic: id, text: found.summary, next: found.next };
    return verdictOn(id, 'a release that never existed', found?.status !== 'pass', found?.summary);
  });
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
