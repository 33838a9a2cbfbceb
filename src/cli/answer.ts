import { duration } from '../core/words.js';
import { plain, safeJson } from '../report/plain.js';
import { paintFor } from '../report/style.js';
import { renderText } from '../report/text.js';
import { type Answering, answerRun } from '../run/answer.js';
import { EXIT } from './exit.js';

export async function answerCommand(pairs: string[], flags: Answering & { json?: boolean }): Promise<number> {
  const answers = new Map(pairs.map((pair) => [pair.replace(/=.*/s, ''), pair.replace(/^[^=]*=?/, '')]));
  const { document, file, storageProblem } = await answerRun(answers, flags);
  const { stderr, stdout } = process;
  const age = duration(Date.now() - Date.parse(document.ran_at));
  stderr.write(
    `${renderText(document, paintFor(stderr))}\nProduction was not read again: the evidence is ${age} old.\n`,
  );
  if (storageProblem) stderr.write(`${plain(`error: prodproof ${storageProblem}`)}\n`);
  if (flags.json || !storageProblem) stdout.write(`${flags.json ? safeJson(document) : plain(file)}\n`);
  return storageProblem && document.outcome === 'verified' ? EXIT.broken : EXIT[document.outcome];
}
