// Asks for a path that should not exist. What passes there would pass with the route gone.

import { shown } from '../../kit/net/agents.js';
import { Gap, type Setup } from '../../kit/source.js';
import { faultOf, mismatch, readAnswer } from '../../probes/answer.js';
import type { ProbeConfig, RequestConfig } from '../../probes/config.js';
import { visitorFor } from '../../probes/visit.js';
import type { Inspection } from '../../run/inspect.js';
import { nonsense, type Trial } from './trial.js';

/** Always a GET or HEAD with no body: a catch-all route must not be made to act. */
export async function againstNoPath(
  topic: string,
  request: RequestConfig & Partial<Pick<ProbeConfig, 'release'>>,
  setup: Setup,
): Promise<Trial> {
  const url = new URL(request.url);
  url.pathname = `/${nonsense()}`;
  const name = shown(request.url);
  const harmless = { ...request, method: request.method === 'HEAD' ? 'HEAD' : 'GET', body: undefined };
  try {
    const visit = await visitorFor(harmless, setup)(url, setup.shared.signal, []);
    if ('miss' in visit) return { mark: 'BROKEN', topic, text: `${name} ${visit.miss}` };
    if ('redirect' in visit)
      return { mark: 'OK', topic, text: `${name} goes red on a path that does not exist: it ${visit.redirect}` };
    const { answer } = visit;
    const unversioned =
      request.release?.json && readAnswer({ ...request, cacheBust: false }, '', answer).release === undefined;
    const problem = mismatch(request, answer) ?? (unversioned ? 'answered with no release' : null);
    if (problem) return { mark: 'OK', topic, text: `${name} goes red on a path that does not exist: it ${problem}` };
    return {
      mark: 'FAKE',
      topic,
      text: `${name} passes on ${url.pathname} too: a catch-all answers ${answer.status}`,
      next: 'Set `contains` to text that only this route gives.',
    };
  } catch (error) {
    if (error instanceof Gap)
      return { mark: 'BROKEN', topic, text: `${name}: ${error.message}`, next: error.report.next };
    throw error;
  }
}

export function falsifyProbes({ setup, sources, read }: Inspection): Promise<Trial[]> {
  const probes = sources.filter(({ role }) => role === 'probe');
  return Promise.all(
    setup.config.probes.map(async (probe, index): Promise<Trial> => {
      const [trial, source] = [await againstNoPath('url', probe, setup), probes[index]];
      const seen = trial.mark === 'OK' && source ? await read(source) : null;
      const fault = seen?.kind === 'probe' ? faultOf(seen) : seen?.kind === 'gap' && seen.detail;
      if (!fault) return trial;
      return {
        mark: 'BROKEN',
        topic: 'url',
        text: `${source?.name} does not pass as it is: ${fault}`,
        next: 'Correct the probe, unless the coming deploy changes this answer.',
      };
    }),
  );
}
