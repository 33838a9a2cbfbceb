import { plural } from '../core/words.js';
import { renderChecklist } from '../report/checklist.js';
import { safeJson } from '../report/plain.js';
import { paintFor } from '../report/style.js';
import { examine } from '../setup/doctor/doctor.js';
import { type ConfigFlags, durationFlag, loadOne, NO_RELEASE } from './configs.js';
import { EXIT } from './exit.js';

export async function doctorCommand(
  flags: ConfigFlags & { config?: string; sample: string; json?: boolean },
): Promise<number> {
  const sampleMs = durationFlag('--sample', flags.sample);
  const lines = await examine(await loadOne(flags.config, flags, { fallbackRelease: NO_RELEASE }), sampleMs);
  const count = (level: string): number => lines.filter((line) => line.level === level).length;
  const { stdout } = process;
  if (flags.json) {
    stdout.write(`${safeJson(lines)}\n`);
  } else {
    stdout.write(
      renderChecklist(
        lines.map(({ level, topic, text, next }) => ({ mark: level, topic, text, details: { next } })),
        paintFor(stdout),
      ),
    );
    const verdict =
      count('FAIL') > 0 ? `NOT READY: ${plural(count('FAIL'), 'problem')} to mend` : 'READY: every source can be read';
    stdout.write(`\n${verdict}${count('warn') > 0 ? `, with ${plural(count('warn'), 'warning')}` : ''}.\n`);
  }
  return count('FAIL') > 0 ? EXIT.refused : 0;
}
