import { hasOnlyChecks, loadChecks } from '../config/checks-only.js';
import { checkDigestOf } from '../config/digest.js';
import { readConfigFile } from '../config/file.js';
import type { Loaded } from '../config/load.js';
import type { Config } from '../config/schema.js';
import { iso } from '../core/words.js';
import { Shared } from '../kit/shared.js';
import { messageOf } from '../kit/usage-error.js';
import { plain, safeJson } from '../report/plain.js';
import { paintFor, renderChecklist } from '../report/style.js';
import { inspect } from '../run/inspect.js';
import { setupOf } from '../run/sources.js';
import { falsifyChecks } from '../setup/falsify/checks.js';
import { falsifyJudge } from '../setup/falsify/faults.js';
import { falsifyProbes } from '../setup/falsify/requests.js';
import { falsifyContainers, falsifyTracker, falsifyTraffic } from '../setup/falsify/sources.js';
import type { Trial } from '../setup/falsify/trial.js';
import { keepFalsified } from '../store/checks-record.js';
import { defaultConfig } from '../store/project.js';
import { type ConfigFlags, loadOne, NO_RELEASE } from './configs.js';
import { EXIT } from './exit.js';

/** For later runs, and for the gate. */
async function keep(out: string, { checks }: Config, trials: Trial[]): Promise<void> {
  const findings = checks.flatMap((check) => {
    const mark = trials.find(({ topic }) => topic === check.id)?.mark;
    if (mark !== 'OK' && mark !== 'FAKE') return [];
    return { id: check.id, sha256: checkDigestOf(check), can_fail: mark === 'OK', at: iso(Date.now()) };
  });
  await keepFalsified(out, findings).catch((error) =>
    process.stderr.write(`${plain(`warning: cannot keep the findings in ${out}: ${messageOf(error)}`)}\n`),
  );
}

type Flags = ConfigFlags & { config?: string };
type Tried = { loaded: Loaded; found: Trial[][] };

async function tryAll(flags: Flags): Promise<Tried> {
  const loaded = await loadOne(flags.config, flags, { fallbackRelease: NO_RELEASE });
  const found = await inspect(loaded, (inspection) =>
    Promise.all([
      falsifyProbes(inspection),
      falsifyContainers(loaded),
      falsifyTraffic(loaded),
      falsifyTracker(loaded),
      falsifyChecks(inspection.setup),
    ]),
  );
  // Its simulated runs hold up the event loop, so no other trial's request may be under way.
  return { loaded, found: found.toSpliced(-1, 0, await falsifyJudge(loaded)) };
}

/** For a config that is only meant for `prodproof check`. */
async function tryChecksAlone({ config = defaultConfig(), url, container }: Flags): Promise<Tried | undefined> {
  if (config === undefined || url?.length || container?.length) return undefined;
  if (!(await readConfigFile(config).then(hasOnlyChecks, () => false))) return undefined;
  const loaded = await loadChecks(config, process.env);
  const shared = new Shared();
  return { loaded, found: [await falsifyChecks(setupOf(loaded, shared)).finally(() => shared.close())] };
}

export async function falsifyCommand(flags: Flags & { json?: boolean; out: string }): Promise<number> {
  const { loaded, found } = (await tryChecksAlone(flags)) ?? (await tryAll(flags));
  const trials = loaded.secrets.scrubIn(found.flat());
  await keep(flags.out, loaded.config, found.flat());
  const problems = ['FAKE', 'BROKEN'].flatMap((mark) => {
    const count = trials.filter((trial) => trial.mark === mark).length;
    return count > 0 ? `${count} ${mark.toLowerCase()}` : [];
  });
  const untried = trials.filter(({ mark }) => mark === 'UNTRIED').map(({ topic }) => topic);
  if (untried.length > 0)
    problems.push(`${untried.join(' and ')} ${untried.length > 1 ? 'were' : 'was'} not shown able to fail`);
  const { stdout } = process;
  const list = renderChecklist(
    trials.map(({ next, ...trial }) => ({ ...trial, details: { next } })),
    paintFor(stdout),
  );
  stdout.write(
    flags.json
      ? `${safeJson(trials)}\n`
      : `${list}\n${problems.length > 0 ? `NOT SOUND: ${problems.join(', ')}.` : 'SOUND: every check was seen to go red.'}\n`,
  );
  return problems.length > 0 ? EXIT.refused : 0;
}
