// Which run of the ledger speaks for what a message claims.
import { canonicalEnv } from '../../core/environments.js';
import { entriesNewestFirst, type LedgerEntry, servicesIn, standingEntry } from '../../store/ledger.js';
import { isAbout, type Target } from '../gate/claim-subjects.js';

export const isProductionRunOf = (run: Pick<LedgerEntry, 'env' | 'service' | 'release'>, target: Target): boolean =>
  canonicalEnv(run.env) === 'prod' && isAbout(run, target);

/** A claim covers each service that it fits and that has a run since then, so one that fell short speaks first. */
export async function entryFor(out: string, target: Target, since = Infinity): Promise<LedgerEntry | undefined> {
  // Services may share a release that is named after one of them. Its name then means that one.
  const services = target.service === undefined ? [] : await servicesIn(out);
  const exact = services.find((one) => one.toLowerCase() === target.service?.toLowerCase());
  const keep = (entry: LedgerEntry): boolean =>
    (exact ?? entry.service) === entry.service && isProductionRunOf(entry, target);
  const seen = new Set<string>();
  for await (const { service, ran_at, outcome } of entriesNewestFirst(out, { keep })) {
    if (Date.parse(ran_at) < since) break;
    if (outcome !== 'verified' && !seen.has(service)) {
      const standing = await standingEntry(out, { keep: (entry) => entry.service === service && keep(entry) });
      if (standing?.outcome !== 'verified') return standing;
    }
    seen.add(service);
  }
  return standingEntry(out, { keep });
}
