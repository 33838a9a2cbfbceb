// Before a deploy: can each source be read, and will a run have what it needs? It sends nothing and writes nothing.

import { type Loaded, warningsOf } from '../../config/load.js';
import { trackerOf } from '../../config/vendors.js';
import { isUp } from '../../core/facts/containers.js';
import { plural } from '../../core/words.js';
import { type Diagnosis, failure } from '../../kit/diagnosis.js';
import type { Report, Source } from '../../kit/source.js';
import { faultOf } from '../../probes/answer.js';
import { type Inspection, inspect } from '../../run/inspect.js';
import { forecastTraffic, suggestBudget } from './forecast.js';
import { examineTraffic } from './traffic.js';

function probeLine({ name }: Source, seen: Report | null): Diagnosis {
  const topic = 'url';
  if (seen?.kind !== 'probe') return failure(topic, name, seen?.kind === 'gap' ? seen : { detail: 'no answer' });
  if (seen.status === undefined) return failure(topic, name, seen);
  if (seen.cache)
    return {
      level: 'warn',
      topic,
      text: `${name} was answered by a cache`,
      next: 'Probe a path that the cache passes through.',
    };
  const fault = faultOf(seen);
  if (!fault)
    return { level: 'ok', topic, text: `${name} answers ${seen.status}${seen.release ? ` as ${seen.release}` : ''}` };
  return {
    level: 'warn',
    topic,
    text: `${name} ${fault}`,
    next: 'Unless the deploy changes that, the probe will not pass.',
  };
}

function containersLine({ name }: Source, seen: Report | null): Diagnosis {
  const topic = 'containers';
  if (seen?.kind !== 'containers') return failure(topic, name, seen?.kind === 'gap' ? seen : { detail: 'no answer' });
  if (!seen.rollout && seen.containers.length === 0)
    return failure(topic, name, {
      detail: 'no container matches',
      next: 'Check the name or label, and that this is the right host.',
    });
  const up = seen.containers.filter(isUp);
  const unchecked = up.filter(({ state }) => state === 'running').length;
  const text = `${name}: ${plural(up.length, 'container')} up${up[0] ? `, on ${up[0].image}` : ''}${unchecked > 0 ? `; ${unchecked} with no health check` : ''}`;
  return { level: up.length > 0 ? 'ok' : 'warn', topic, text };
}

async function examineAll({ setup, policy, sources, read }: Inspection, sampleMs: number): Promise<Diagnosis[]> {
  const of = (role: Source['role']): Source[] => sources.filter((source) => source.role === role);
  const { vendor, section } = trackerOf(setup.config);
  const [probes, containers, tracker] = await Promise.all([
    Promise.all(of('probe').map(async (source) => probeLine(source, await read(source)))),
    Promise.all(of('containers').map(async (source) => containersLine(source, await read(source)))),
    vendor.diagnose(section, setup, policy),
  ]);
  const traffic = await examineTraffic(setup, policy, of('traffic'), read, sampleMs);
  const { config } = setup;
  const canForecast = of('traffic').length > 0 ? traffic.load : tracker.load;
  return [
    ...warningsOf(config).map((text): Diagnosis => ({ level: 'warn', topic: 'config', text })),
    ...probes,
    ...containers,
    ...traffic.lines,
    ...(canForecast ? [forecastTraffic(config, policy.advice, traffic.load, tracker.load)] : []),
    ...tracker.lines,
    ...(tracker.load ? suggestBudget(config, traffic.load, tracker.load) : []),
  ];
}

export const examine = async (loaded: Loaded, sampleMs: number): Promise<Diagnosis[]> =>
  loaded.secrets.hideIn(await inspect(loaded, (inspection) => examineAll(inspection, sampleMs)));
