import { plain } from '../report/plain.js';
import { readKey } from '../store/attestation.js';
import { importRuns } from '../store/import.js';

export async function importCommand(folder: string, { out, key }: { out: string; key?: string }): Promise<number> {
  const runs = await importRuns(folder, out, key === undefined ? undefined : await readKey(key, 'public'));
  for (const { run, isNew, document } of runs) {
    const what = `${run}: ${document.release} in ${document.env} was ${document.outcome} at ${document.ran_at}`;
    const signed = key === undefined ? '' : ', and is signed by this key';
    process.stdout.write(`${plain(`${isNew ? 'Imported' : 'Already had'} ${what}${signed}`)}\n`);
  }
  return 0;
}
