// Tops a quiet service up with GETs. Each round is reported as sent before it goes out, so that no counter can show these
// requests sooner than they are subtracted, and none is ever taken for a real one.
import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE_MS } from '../core/numbers.js';
import type { Sent } from '../core/observations.js';
import { shown } from '../kit/net/agents.js';
import { announcement, beyondAnnouncement, pastCaches, pathOf } from '../kit/own-requests.js';
import { Gap, type Poll, type Setup, type Source } from '../kit/source.js';
import { readAnswer } from './answer.js';
import { type ProbeConfig, probeSchema, type SyntheticConfig } from './config.js';
import { curlFor, type Visitor, visitorFor } from './visit.js';

const MOST_IN_FLIGHT = 20;

interface Page {
  request: ProbeConfig;
  visit: Visitor;
}

/** A probe of the same origin lends its headers, its CA, and the header that names the release. */
function pageOf(url: string, probes: ProbeConfig[], setup: Setup): Page {
  const {
    headers,
    ca,
    timeout,
    release,
    cacheBust = true,
  } = probes.find((one) => new URL(one.url).origin === new URL(url).origin) ?? {};
  const request = {
    ...probeSchema.parse({ url }),
    headers,
    ca,
    timeout,
    cacheBust,
    release: release?.header ? release : undefined,
  };
  return { request, visit: visitorFor(request, setup) };
}

interface Round {
  /** The answers that count. */
  answered: Sent[];
  /** Requests beyond those that were announced. */
  sent: Sent[];
  notes: Set<string>;
  retryAt?: number;
}

async function get({ request, visit }: Page, { policy, signal }: Poll, round: Round): Promise<void> {
  const [url, sent] = [request.cacheBust ? pastCaches(request.url) : new URL(request.url), [] as Sent[]];
  const passOver = (why: string): unknown =>
    round.notes.add(`Synthetic requests to ${shown(request.url)} did not count: ${why}`);
  try {
    const result = await visit(url, signal, sent);
    if (!('answer' in result)) passOver(`it ${'miss' in result ? result.miss : result.redirect}`);
    else {
      const { status } = result.answer;
      const { answer, cache, release } = readAnswer(request, policy.release, result.answer);
      if (answer === 'other_release' || (policy.alongside && release === undefined))
        passOver('another release may have answered');
      else if (cache) passOver('a cache answered');
      else if (status < 500 && (result.otherPage || answer === 'wrong'))
        passOver(result.otherPage ? 'it leads to another page' : `it answered ${status}`);
      else round.answered.push({ path: pathOf(request.url), status, count: 1 });
    }
  } catch (error) {
    if (!(error instanceof Gap)) throw error;
    passOver(error.message);
    round.retryAt ??= error.report.retryAt;
  }
  round.sent.push(...beyondAnnouncement(sent));
}

function summed(items: Sent[]): Sent[] {
  const sums = new Map<string, Sent>();
  for (const item of items) {
    const key = `${item.status} ${item.path}`;
    sums.set(key, { ...item, count: item.count + (sums.get(key)?.count ?? 0) });
  }
  return [...sums.values()];
}

export function syntheticSource({ urls, perMinute }: SyntheticConfig, probes: ProbeConfig[], setup: Setup): Source {
  const pages = urls.map((url) => pageOf(url, probes, setup));
  const gapMs = MINUTE_MS / perMinute;
  let [announced, turn, nextAt] = [[] as Page[], 0, 0];

  async function send(poll: Poll): Promise<Round> {
    const round: Round = { answered: [], sent: [], notes: new Set() };
    const inFlight = new Set<Promise<void>>();
    for (const page of announced.splice(0)) {
      if (inFlight.size >= MOST_IN_FLIGHT) await Promise.race(inFlight);
      if (nextAt > Date.now()) await sleep(Math.min(nextAt - Date.now(), gapMs));
      if (poll.signal.aborted || round.retryAt) break;
      // Timers are late by a little each time, which is made up for. A longer delay is not.
      nextAt = Math.max(nextAt, Date.now() - gapMs) + gapMs;
      const request: Promise<void> = get(page, poll, round).finally(() => inFlight.delete(request));
      inFlight.add(request);
    }
    await Promise.all(inFlight);
    return round;
  }

  return {
    id: 'synthetic',
    role: 'synthetic',
    name: 'synthetic requests',
    reproduce: pages
      .slice(0, 3)
      .map(({ request }) => curlFor(request))
      .join('; '),
    ownPaths: urls.map(pathOf),
    async read(poll) {
      if (!poll.view.needsTopUp) return null;
      const { answered, sent, notes, retryAt } = await send(poll);
      const due = nextAt - Date.now() > setup.config.interval ? 0 : Math.ceil(setup.config.interval / gapMs);
      announced = Array.from({ length: due }, () => pages[turn++ % pages.length] as Page);
      const coming = announced.map(({ request }) => announcement(request.url));
      if (answered.length + sent.length + coming.length + notes.size === 0) return null;
      const rows = summed(answered).map(({ path: route, ...rest }) => ({ method: 'GET', route, ...rest }));
      return { kind: 'synthetic', rows, sent: summed([...sent, ...coming]), notes: [...notes], retryAt };
    },
  };
}
