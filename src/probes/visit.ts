// One request to the app on a new connection, with the redirects that stay on its host.
import type { Sent } from '../core/observations.js';
import { agentFor, curl, proxiesOf, shown } from '../kit/net/agents.js';
import { retryAtOf } from '../kit/net/answers.js';
import { type Answer, exchange, NoAnswer } from '../kit/net/request.js';
import { pathOf } from '../kit/own-requests.js';
import { Gap, type Setup } from '../kit/source.js';
import { MB } from '../kit/text-input.js';
import { hasExpectedStatus, isLoginPage, isLoginUrl } from './answer.js';
import type { RequestConfig } from './config.js';

const BODY_LIMIT_BYTES = MB;
const MOST_REDIRECTS = 5;
const LONGEST_WAIT_MS = 10_000;
const REDIRECTS = [301, 302, 303, 307, 308];

export type Visit = { answer: Answer } | { miss: string } | { redirect: string };

/** Adds each request that it makes to `sent`. Throws a gap when what stands in the way is not the origin. */
export type Visitor = (url: URL, signal: AbortSignal, sent: Sent[]) => Promise<Visit>;

export const curlFor = (request: RequestConfig): string =>
  curl(
    request,
    request.method === 'HEAD' ? '-I' : '-i',
    ...(['GET', 'HEAD'].includes(request.method) ? [] : ['-X', request.method]),
    ...(request.body === undefined ? [] : ['--data-raw', request.body]),
    shown(request.url),
  );

/** A refusal or a reset is the origin's doing only if it did not come from a proxy on the way. */
function isOrigins(failure: NoAnswer, url: URL, proxied: boolean): boolean {
  if (failure.sent) return true;
  if (failure.code === 'ECONNREFUSED')
    return failure.port === Number(url.port || (url.protocol === 'https:' ? 443 : 80));
  return failure.code === 'ECONNRESET' && !proxied;
}

const staysHome = (from: URL, to: URL): boolean =>
  to.origin === from.origin || (to.hostname === from.hostname && from.protocol === 'http:' && to.protocol === 'https:');

export function visitorFor(request: RequestConfig, setup: Setup): Visitor {
  const dispatcher = agentFor(setup, request.ca, 'app');
  const { httpProxy, httpsProxy } = proxiesOf(setup.env);
  const timeoutMs = request.timeout ?? Math.min(LONGEST_WAIT_MS, setup.config.timeout / 2);
  const headers = { accept: '*/*', 'cache-control': 'no-cache', ...request.headers };

  return async (first, signal, sent) => {
    let [url, method, body] = [first, request.method, request.body];
    for (let hop = 0; hop <= MOST_REDIRECTS; hop += 1) {
      let answer: Answer;
      try {
        answer = await exchange({
          url,
          method,
          body,
          headers,
          dispatcher,
          signal,
          timeoutMs,
          limitBytes: BODY_LIMIT_BYTES,
          truncate: true,
          fresh: true,
        });
      } catch (error) {
        if (!(error instanceof NoAnswer)) throw error;
        if (error.sent) sent.push({ path: pathOf(url), status: 0, count: 1 });
        if (isOrigins(error, url, Boolean(httpProxy || httpsProxy)))
          return { miss: `gave no answer: ${error.message}` };
        throw error;
      }
      const { status } = answer;
      sent.push({ path: pathOf(url), status, count: 1 });
      if (hop > 0 && isLoginPage(answer)) return { redirect: `redirected to a login page at ${url.pathname}` };
      if (hasExpectedStatus(request, status)) return { answer };
      if (status === 429 || status === 407 || answer.header('cf-mitigated')) {
        const next =
          'A rate limit, proxy or firewall turned the request away. Let this machine through, or raise `interval`.';
        throw new Gap('unreachable', `turned away with HTTP ${status}`, { next, retryAt: retryAtOf(answer) });
      }
      const location = REDIRECTS.includes(status) ? answer.header('location') : undefined;
      if (location === undefined || !URL.canParse(location, url.href)) return { answer };
      const target = new URL(location, url);
      if (isLoginUrl(target) && !isLoginUrl(first))
        return { redirect: `redirected to a login page at ${target.origin}${target.pathname}` };
      if (!staysHome(url, target))
        return { redirect: `redirected to another site, ${target.origin}${target.pathname}` };
      if (status < 307 && method !== 'HEAD') [method, body] = ['GET', undefined];
      url = Object.assign(target, { username: first.username, password: first.password });
    }
    return { miss: `redirected more than ${MOST_REDIRECTS} times` };
  };
}
