// One request to the probe's URL, as a run would send it.
import type { Loaded } from '../../config/load.js';
import { shown } from '../../kit/net/agents.js';
import { Shared } from '../../kit/shared.js';
import { Gap } from '../../kit/source.js';
import { mismatch, saysDown } from '../../probes/answer.js';
import { visitorFor } from '../../probes/visit.js';
import { setupOf } from '../../run/sources.js';
import { type ReleasePlace, releasePlaceOf } from './release-place.js';

const PATIENCE_MS = 5000;

export interface Look {
  /** What to tell the user. */
  summary: string;
  release?: ReleasePlace['place'];
}

export async function lookAtUrl(loaded: Loaded, knownRelease: string | undefined): Promise<Look | undefined> {
  const [probe] = loaded.config.probes;
  if (!probe) return undefined;
  const shared = new Shared();
  const said = (text: string): string => loaded.secrets.hide(`${shown(probe.url)} ${text}.`);
  const unless = (fault: string): Look => ({ summary: said(`${fault}. Check the URL, unless the app is not up yet`) });
  try {
    const visit = visitorFor({ ...probe, timeout: PATIENCE_MS }, setupOf(loaded, shared));
    const result = await visit(new URL(probe.url), shared.signal, []);
    if (!('answer' in result)) return unless('miss' in result ? result.miss : result.redirect);
    const { answer, otherPage } = result;
    const fault = mismatch(probe, answer) ?? saysDown(probe, answer);
    // Another page may be a maintenance page, and with a release on it, it would pass.
    if (fault || otherPage) return unless(fault ?? `redirected to another page, ${otherPage}`);
    const found = releasePlaceOf(answer, loaded.config.service, knownRelease);
    if (!found) return { summary: said(`answers ${answer.status}, and names no release in a header or a JSON field`) };
    const { place, value } = found;
    const where = 'header' in place ? `the header ${place.header}` : place.json;
    return {
      summary: said(`says ${value} in ${where}. A run will expect its --release there`),
      release: place,
    };
  } catch (error) {
    if (error instanceof Gap) return unless(`cannot be reached: ${error.message}`);
    throw error;
  } finally {
    await shared.close();
  }
}
