// What all of falsify's trials share: real reads under a changed config, judged by the real rules.
import { randomBytes } from 'node:crypto';
import type { Loaded } from '../../config/load.js';
import type { Config } from '../../config/schema.js';
import { decide } from '../../core/decide.js';
import type { Criterion } from '../../core/document.js';
import type { Observation } from '../../core/observations.js';
import type { Policy, Role } from '../../core/policy.js';
import { inspect } from '../../run/inspect.js';

/** `OK`: it was seen to go red. `FAKE`: it passes anyway. `BROKEN`: as it is, it could never pass. `UNTRIED`: there was nothing to try it on. */
export interface Trial {
  mark: 'OK' | 'FAKE' | 'BROKEN' | 'UNTRIED' | 'n/a';
  topic: string;
  text: string;
  next?: string;
}

/** A name that nothing has. */
export const nonsense = (separator = '-'): string =>
  ['prodproof', 'falsify', randomBytes(4).toString('hex')].join(separator);

export interface Look {
  /** The first source that could not be read. */
  gap?: { text: string; next?: string };
  policy: Policy;
  observations: Observation[];
  judge(id: string): Criterion | undefined;
}

/** Reads the sources of these roles twice, under a changed config. */
export function look(loaded: Loaded, change: Partial<Config>, roles: Role[]): Promise<Look> {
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
        policy,
        observations,
        gap: gap && { text: `${wanted.find(({ id }) => id === gap.source)?.name}: ${gap.detail}`, next: gap.next },
        judge: (id) => findings.find((finding) => finding.id === id),
      };
    },
  );
}

export const broken = (topic: string, { text, next }: NonNullable<Look['gap']>): Trial => ({
  mark: 'BROKEN',
  topic,
  text,
  next,
});

export const verdictOn = (topic: string, against: string, red: boolean, said: string | undefined): Trial =>
  red
    ? { mark: 'OK', topic, text: `goes red for ${against}: ${said}` }
    : { mark: 'FAKE', topic, text: `does not go red for ${against}` };
