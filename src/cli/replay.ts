import { basename, dirname } from 'node:path';
import { decide } from '../core/decide.js';
import { documentOf } from '../core/document.js';
import { VERSION } from '../kit/environment.js';
import { UsageError } from '../kit/usage-error.js';
import { plain } from '../report/plain.js';
import { columns, paintFor } from '../report/style.js';
import { renderText } from '../report/text.js';
import { timelineOf } from '../report/timeline.js';
import { readObservations } from '../store/observation-log.js';
import { documentFileOf, observationsBeside, readDocument } from '../store/stored-run.js';
import { EXIT } from './exit.js';

async function replay(folder: string): Promise<boolean> {
  const file = documentFileOf(folder);
  const [recorded, stored] = [await readDocument(file), await readObservations(observationsBeside(file))];
  const { policy, observations, endedAt } = stored;
  const judged = documentOf(policy, decide(policy, observations, endedAt), basename(dirname(file)));
  const { start, moments } = timelineOf(stored);
  const paint = paintFor(process.stdout);
  const rows = moments.map(({ at, lane, text }) => [`+${((at - start) / 1000).toFixed(1)}s`, lane, plain(text)]);
  const differences = (['outcome', 'release', 'service', 'env'] as const).filter(
    (key) => judged[key] !== recorded[key],
  );
  const verdict =
    differences.length === 0
      ? `SAME: the observations give the recorded outcome, ${recorded.outcome}.`
      : `DIFFERENT: ${differences.map((key) => `the document's ${key} is ${recorded[key]}, and the observations give ${judged[key]}`).join('; ')}.`;
  process.stdout.write(`${columns(rows).join('\n')}\n\n${renderText(judged, paint)}\n${plain(verdict)}\n`);
  const versions = `prodproof ${recorded.tool_version ?? policy.version} made the record, and this is prodproof ${VERSION}, which judges by its own rules.`;
  if (differences.length > 0) process.stdout.write(`${plain(versions)}\n`);
  return differences.length === 0;
}

export async function replayCommand(folder: string): Promise<number> {
  try {
    return (await replay(folder)) ? 0 : EXIT.refused;
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    process.stderr.write(`${plain(`error: ${error.message}`)}\n`);
    return EXIT.refused;
  }
}
