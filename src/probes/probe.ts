// A probe: one page of the app, asked for in every interval.
import { PROBES_IN_FLIGHT } from '../core/facts/served.js';
import type { ReadingOf, Sent } from '../core/observations.js';
import { shown } from '../kit/net/agents.js';
import { announcement, beyondAnnouncement, pastCaches, pathOf } from '../kit/own-requests.js';
import { Gap, type Poll, type Report, type Setup, type Source } from '../kit/source.js';
import { faultOf, isOtherRelease, readAnswer, releaseIn } from './answer.js';
import type { ProbeConfig } from './config.js';
import { PageFiles, type Reporting } from './page-files.js';
import { curlFor, type Page, visitorFor } from './visit.js';

interface Look {
  seen: ReadingOf<'probe'>;
  page?: Page;
}

export function probeSource(probe: ProbeConfig, id: string, setup: Setup): Source {
  const visit = visitorFor(probe, setup);
  const files = probe.method === 'GET' && probe.assets !== false ? new PageFiles(probe, setup) : undefined;
  // nginx marks no cache hit and ignores `no-cache`, so only a unique query reaches the origin for sure.
  // Some apps refuse a query that they do not know: until one has been accepted, a miss is asked again without it.
  let query: 'untried' | 'accepted' | 'off' =
    probe.cacheBust && ['GET', 'HEAD'].includes(probe.method) ? 'untried' : 'off';
  let inFlight = 0;

  async function ask(bust: boolean, { policy, signal }: Poll, sent: Sent[]): Promise<Look> {
    const page = await visit(bust ? pastCaches(probe.url) : new URL(probe.url), signal, sent);
    if ('miss' in page) return { seen: { kind: 'probe', answer: 'wrong', detail: page.miss } };
    if ('redirect' in page) return { seen: { kind: 'probe', answer: 'redirected', detail: page.redirect } };
    const seen = readAnswer(probe, policy.release, page.answer);
    // A maintenance page answers 200 too, so another page passes only by what it shows.
    if (page.otherPage && seen.answer === 'expected' && !probe.contains && !probe.release)
      return { seen: { ...seen, answer: 'redirected', detail: `redirected to another page, ${page.otherPage}` } };
    return { seen, page };
  }

  async function lookAtPage(poll: Poll, sent: Sent[]): Promise<Look> {
    const look = await ask(query !== 'off', poll, sent);
    const { answer, status = 500 } = look.seen;
    if (query !== 'untried') return look;
    if (answer === 'expected') query = 'accepted';
    if (answer !== 'wrong' || status >= 500) return look;
    const plain = await ask(false, poll, sent);
    if (plain.seen.answer === 'wrong' || plain.seen.cache) return look;
    query = 'off';
    return plain;
  }

  /** Another release's files are checked too, so that `doctor` can warn before the deploy. */
  async function withFiles({ seen, page }: Look, poll: Poll, reporting: Reporting): Promise<Report> {
    if (!files || !page || faultOf(seen) !== undefined) return seen;
    if (seen.answer === 'other_release') {
      const checked = await files
        .check(page, poll, reporting)
        .catch((error) => (error instanceof Gap ? undefined : Promise.reject(error)));
      return { ...seen, alsoWrong: checked?.fault && `answered ${seen.status}, but ${checked.fault.detail}` };
    }
    const { fault, notes } = await files.check(page, poll, reporting);
    if (!fault) return { ...seen, ...(notes.length > 0 && { notes }) };
    const detail = `${seen.detail}, but ${fault.detail}`;
    // While two releases serve, the request for a file may reach the one that does not have it.
    const release = fault.by && probe.release?.header && releaseIn(fault.by, probe.release);
    return release && isOtherRelease(probe, poll.policy.release, release)
      ? { ...seen, answer: 'other_release', release, detail: `${detail} as ${release}` }
      : { ...seen, answer: fault.answer, detail };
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
      // The count allows for one request to each path that has yet to report. The app may count any further one first.
      // One from before `live` reports when it ends, since it may be served after.
      const announce = inFlight > 0 && poll.view.live !== null ? poll.onSent : undefined;
      const reporting: Reporting = (url, send) => {
        const hops: Sent[] = [];
        announce?.([announcement(url)]);
        return send(hops).finally(() => sent.push(...(announce ? beyondAnnouncement(hops) : hops)));
      };
      inFlight += 1;
      const report = await reporting(probe.url, (hops) => lookAtPage(poll, hops))
        .then((look) => withFiles(look, poll, reporting))
        .catch((error) => (error instanceof Gap ? error.report : Promise.reject(error)))
        .finally(() => {
          inFlight -= 1;
        });
      return { ...report, sent };
    },
  };
}
