import { canonicalEnv } from '../core/environments.js';
import { iso } from '../core/words.js';
import { UsageError } from '../kit/usage-error.js';
import { whole } from '../kit/values.js';
import { plain, safeJson } from '../report/plain.js';
import { colourOf, columns, paintFor } from '../report/style.js';
import { closeExpired } from '../run/take-up.js';
import { entriesNewestFirst, hintOf, type LedgerEntry } from '../store/ledger.js';
import { runsUnderWay, type UnderWay } from '../store/under-way.js';

export interface HistoryFlags extends Partial<Pick<LedgerEntry, 'service' | 'env' | 'outcome' | 'release'>> {
  limit: string;
  out: string;
  json?: boolean;
}

type Row = Pick<LedgerEntry, 'ran_at' | 'service' | 'env' | 'release' | 'run' | 'gaps'> & { outcome: string };

/** A run that is `stopped` has lost its process, and `wait` can take it up. */
function rowOf({ run, isAbandoned, ticket: { service, env, release, startedAt } }: UnderWay): Row {
  return { ran_at: iso(startedAt), service, env, release, outcome: isAbandoned ? 'stopped' : 'running', run, gaps: [] };
}

export async function historyCommand({
  service,
  env,
  outcome,
  release,
  limit,
  out,
  json,
}: HistoryFlags): Promise<number> {
  const most = whole(1).safeParse(limit).data;
  if (most === undefined) throw new UsageError('--limit must be a whole number above 0');
  const keep = (entry: Row): boolean =>
    (outcome ?? entry.outcome) === entry.outcome &&
    (release ?? entry.release) === entry.release &&
    canonicalEnv(env ?? entry.env) === canonicalEnv(entry.env);
  await closeExpired(out);
  const entries = runsUnderWay(out)
    .reverse()
    .map(rowOf)
    .filter((one) => keep(one) && (service ?? one.service) === one.service)
    .slice(0, most);
  for await (const entry of entriesNewestFirst(out, {
    hint: service === undefined ? undefined : hintOf('service', service),
    keep,
  })) {
    if (entries.length >= most) break;
    entries.push(entry);
  }
  const { stdout, stderr } = process;
  if (entries.length === 0) stderr.write(`${plain(`No run in ${out} matches.`)}\n`);
  else if (json) stdout.write(entries.map((entry) => `${safeJson(entry)}\n`).join(''));
  else {
    const paint = paintFor(stdout);
    const rows = entries.map((one) =>
      [
        one.ran_at.replace(/\.\d+/, ''),
        one.outcome,
        one.service,
        one.env,
        one.release,
        String(one.gaps ?? '') || '-',
        one.run,
      ].map(plain),
    );
    const head = ['TIME', 'OUTCOME', 'SERVICE', 'ENV', 'RELEASE', 'GAPS', 'RUN'];
    stdout.write(
      `${columns([head, ...rows], (cell, row, column) => (row > 0 && column === 1 ? paint(colourOf(cell.trim()), cell) : cell)).join('\n')}\n`,
    );
  }
  return 0;
}
