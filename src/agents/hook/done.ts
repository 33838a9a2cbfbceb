// Whether a record of `prodproof check` backs "done, all tests pass".
import { dirname } from 'node:path';
import { treeDigest } from '../../checks/tree-digest.js';
import { writtenChecks } from '../../config/checks-only.js';
import { parseConfigText } from '../../config/file.js';
import { readChecksRecord } from '../../store/checks-record.js';
import { standardOf } from '../gate/strict-demands.js';
import { checkCommand, type Objection } from './advice.js';
import type { Workplace } from './workplace.js';

/** Tools and dependencies change outside the working tree, so a record does not last for ever. */
const MAX_AGE_MS = 24 * 3_600_000;

/** Null if the claim is backed, or the project has no checks to hold it to. */
export async function objectionToDone(place: Workplace): Promise<Objection | null> {
  const { config } = await standardOf(place.folder, place.named.config);
  const wanted = config && writtenChecks(parseConfigText(config.text, config.file)).filter(({ mustPass }) => mustPass);
  if (!config || !wanted?.length) return null;
  const folder = dirname(config.file);
  const record = await readChecksRecord(place.out, folder);
  const run = `\`${checkCommand(place)}\`.`;
  if (!record || !(Date.now() - Date.parse(record.ran_at) <= MAX_AGE_MS))
    return { why: "the project's checks have no fresh record", next: `Run ${run}` };
  if (record.result === 'changed' || record.tree_sha256 !== (await treeDigest(folder, place.out)))
    return { why: 'files have changed since the checks ran', next: `Run ${run}` };
  if (record.result !== 'pass') return { why: 'the checks did not pass', next: `Fix what they found, and run ${run}` };
  if (!wanted.every(({ sha256 }) => record.checks.some((ran) => ran.sha256 === sha256 && ran.result === 'pass')))
    return { why: 'the checks that ran are not those of the committed config', next: `Restore them, and run ${run}` };
  return null;
}
