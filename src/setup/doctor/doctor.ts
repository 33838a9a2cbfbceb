// Before a deploy: can each source be read, and will a run have what it needs? It sends nothing and writes nothing.

import { type Loaded, warningsOf } from '../../config/load.js';
import { trackerOf } from '../../config/vendors.js';
import { type Diagnosis, risk } from '../../kit/diagnosis.js';
import type { Source } from '../../kit/source.js';
import { type Inspection, inspect } from '../../run/inspect.js';
import { examineContainers } from './containers.js';
import { forecastTraffic, suggestBudget } from './forecast.js';
import { probeLine } from './probes.js';
import { examineBaseline } from './resolution.js';
import { examineTraffic } from './traffic.js';

async function examineAll(inspection: Inspection, sampleMs: number): Promise<Diagnosis[]> {
  const { setup, policy, sources, read } = inspection;
  const of = (role: Source['role']): Source[] => sources.filter((source) => source.role === role);
  const { vendor, section } = trackerOf(setup.config);
  const [answers, containers, tracker] = await Promise.all([
    Promise.all(of('probe').map(read)),
    Promise.all(of('containers').map((source) => examineContainers(source, read))),
    vendor.diagnose(section, setup, policy),
  ]);
  const traffic = await examineTraffic(setup, policy, of('traffic'), read, sampleMs);
  const baseline = await examineBaseline(inspection);
  const { config } = setup;
  const probes = of('probe').map(({ name }, index) => {
    // With `equals`, the probe is meant to report something other than the release's name.
    const isCompared = config.probes[index]?.release?.equals === undefined;
    return probeLine(name, answers[index] ?? null, (isCompared && tracker.releases) || []);
  });
  const canForecast = of('traffic').length > 0 ? traffic.load : tracker.load;
  return [
    ...warningsOf(config).map((text) => risk('config', text)),
    ...probes,
    ...containers,
    ...traffic.lines,
    ...(canForecast ? [forecastTraffic(config, policy.advice, traffic.load, tracker.load)] : []),
    ...tracker.lines,
    ...baseline.lines,
    ...suggestBudget(config, traffic.load, tracker.load, baseline.exists),
  ];
}

export const examine = async (loaded: Loaded, sampleMs: number): Promise<Diagnosis[]> =>
  loaded.secrets.hideIn(await inspect(loaded, (inspection) => examineAll(inspection, sampleMs)));
