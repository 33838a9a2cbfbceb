import { randomUUID } from 'node:crypto';
import { PROBES_IN_FLIGHT } from '../core/facts/served.js';
import type { ReadingOf, Sent } from '../core/observations.js';
import { shown } from '../kit/net/agents.js';
import { announcement, beyondAnnouncement, CACHE_BUSTER, pathOf } from '../kit/own-requests.js';
import { Gap, type Poll, type Setup, type Source } from '../kit/source.js';
import { readAnswer } from './answer.js';
import type { ProbeConfig } from './config.js';
import { curlFor, visitorFor } from './visit.js';

export function probeSource(probe: ProbeConfig, id: string, setup: Setup): Source {
  const visit = visitorFor(probe, setup);
  // nginx marks no cache hit and ignores `no-cache`, so only a unique query reaches the origin for sure.
  // Some apps refuse a query that they do not know: until one has been accepted, a miss is asked again without it.
  let query: 'untried' | 'accepted' | 'off' =
    probe.cacheBust && ['GET', 'HEAD'].includes(probe.method) ? 'untried' : 'off';
  let inFlight = 0;

  async function ask(bust: boolean, { policy, signal }: Poll, sent: Sent[]): Promise<ReadingOf<'probe'>> {
    const url = new URL(probe.url);
    if (bust) url.search += `${url.search && '&'}${CACHE_BUSTER}=${randomUUID().slice(0, 13)}`;
    const result = await visit(url, signal, sent);
    if ('miss' in result) return { kind: 'probe', answer: 'wrong', detail: result.miss };
    if ('redirect' in result) return { kind: 'probe', answer: 'redirected', detail: result.redirect };
    const seen = readAnswer(probe, policy.release, result.answer);
    // A maintenance page answers 200 too, so another page passes only by what it shows.
    if (result.otherPage && seen.answer === 'expected' && !probe.contains && !probe.release)
      return { ...seen, answer: 'redirected', detail: `redirected to another page, ${result.otherPage}` };
    return seen;
  }

  async function observe(poll: Poll, sent: Sent[]): Promise<ReadingOf<'probe'>> {
    const seen = await ask(query !== 'off', poll, sent);
    if (query !== 'untried') return seen;
    if (seen.answer === 'expected') query = 'accepted';
    if (seen.answer !== 'wrong' || (seen.status ?? 500) >= 500) return seen;
    const plain = await ask(false, poll, sent);
    if (plain.answer === 'wrong' || plain.cache) return seen;
    query = 'off';
    return plain;
  }

  return {
    id,
    role: 'probe',
    name: shown(probe.url),
    reproduce: curlFor(probe),
    ownPaths: [pathOf(probe.url)],
    overlap: PROBES_IN_FLIGHT,
    async read(poll) {
      const sent: Sent[] = [];
      // The count allows for one request that has yet to report. The app may count any further one first.
      // One from before `live` reports when it ends, since it may be served after.
      const announce = inFlight > 0 && poll.view.live !== null ? poll.onSent : undefined;
      announce?.([announcement(probe.url)]);
      inFlight += 1;
      const report = await observe(poll, sent)
        .catch((error) => (error instanceof Gap ? error.report : Promise.reject(error)))
        .finally(() => {
          inFlight -= 1;
        });
      return { ...report, sent: announce ? beyondAnnouncement(sent) : sent };
    },
  };
}
