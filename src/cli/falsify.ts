import { renderChecklist } from '../report/checklist.js';
import { safeJson } from '../report/plain.js';
import { paintFor } from '../report/style.js';
import { inspect } from '../run/inspect.js';
import { falsifyChecks } from '../setup/falsify/checks.js';
import { falsifyProbes } from '../setup/falsify/requests.js';
import { falsifyContainers, falsifyTracker, falsifyTraffic } from '../setup/falsify/sources.js';
import { type ConfigFlags, loadOne, NO_RELEASE } from './configs.js';
import { EXIT } from './exit.js';

export async function falsifyCommand(flags: ConfigFlags & { config?: string; json?: boolean }): Promise<number> {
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
  const trials = loaded.secrets.hideIn(found.flat());
  const problems = ['FAKE', 'BROKEN'].flatMap((mark) => {
    const count = trials.filter((trial) => trial.mark === mark).length;
    return count > 0 ? `${count} ${mark.toLowerCase()}` : [];
  });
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
