// One request to the app on a new connection, with the redirects that stay on its host.
import { type Cookie, parseCookie } from 'undici';
import type { Sent } from '../core/observations.js';
import { agentFor, curl, HEADER_LIMIT_BYTES, proxiesOf, shown } from '../kit/net/agents.js';
import { retryAtOf } from '../kit/net/answers.js';
import { type Answer, exchange, NoAnswer } from '../kit/net/request.js';
import { pathOf } from '../kit/own-requests.js';
import { Gap, type Setup } from '../kit/source.js';
import { MB } from '../kit/text-input.js';
import { hasExpectedStatus, isLoginPage, isLoginUrl } from './answer.js';
import type { RequestConfig } from './config.js';
import { isPasswordPrompt, wallOf } from './walls.js';

const folderOf = ({ pathname }: URL): string => pathname.replace(/\/[^/]*$/, '') || '/';

const isExpired = ({ maxAge, expires }: Cookie): boolean =>
  maxAge === undefined ? expires !== undefined && Number(expires) <= Date.now() : maxAge <= 0;

const covers = (path: string, { pathname }: URL): boolean =>
  pathname === path || pathname.startsWith(path.endsWith('/') ? path : `${path}/`);

/** The cookies of one page, its redirects and its files, all on one host. The next visit starts without any, so none ties it to one instance. */
export class CookieJar {
  #cookies = new Map<string, Cookie & { path: string }>();

  get isEmpty(): boolean {
    return this.#cookies.size === 0;
  }

  keep(setCookies: string[], from: URL): void {
    for (const cookie of setCookies.flatMap((line) => parseCookie(line) ?? [])) {
      const path = cookie.path ?? folderOf(from);
      if (isExpired(cookie)) this.#cookies.delete(`${cookie.name} ${path}`);
      else this.#cookies.set(`${cookie.name} ${path}`, { ...cookie, path });
    }
  }

  /** The `Cookie` header for this URL. A cookie that the app has set replaces a configured one of that name. */
  headerFor(url: URL, configured = ''): string {
    const kept = [...this.#cookies.values()].filter(({ path }) => covers(path, url));
    const given = configured
      .split(/;\s*/)
      .filter((pair) => pair && !kept.some(({ name }) => pair.startsWith(`${name}=`)));
    return [...given, ...kept.map(({ name, value }) => `${name}=${value}`)].join('; ');
  }
}

const BODY_LIMIT_BYTES = MB;
/** As in browsers. */
const MOST_REDIRECTS = 20;
const LONGEST_WAIT_MS = 10_000;
const REDIRECTS = [301, 302, 303, 307, 308];

/** The last answer of a visit, and where it came from. */
export interface Page {
  answer: Answer;
  url: URL;
  cookies: CookieJar;
  /** Where redirects led, if that is not the page that was asked for. */
  otherPage?: string;
}

export type Visit = Page | { miss: string } | { redirect: string };

/** Adds each request that it makes to `sent`. Throws a gap when what stands in the way is not the origin. */
export type Visitor = (url: URL, signal: AbortSignal, sent: Sent[], cookies?: CookieJar) => Promise<Visit>;

interface VisitorOptions {
  /** A wall's answer with a status that the request lists is an answer, so that a check can test the wall. */
  mayExpectWall?: boolean;
  /** It asks for a script or a stylesheet, whose name and text may look like a login page's. */
  isFile?: boolean;
}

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

const pageOf = ({ pathname }: URL): string => pathname.replace(/\/+$/, '').toLowerCase();

/** A new query can choose another page, as in `?page=maintenance`, unless it is part of a test for cookies. */
const isSamePage = (first: URL, last: URL, jar: CookieJar): boolean =>
  pageOf(first) === pageOf(last) &&
  (!jar.isEmpty || [...last.searchParams].every(([name, value]) => first.searchParams.getAll(name).includes(value)));

/** The gap for an answer that came, but that this client is too strict or too small to read. */
function ownLimitOf({ code, message }: NoAnswer): Gap | undefined {
  if (code === 'UND_ERR_HEADERS_OVERFLOW')
    return new Gap('too_large', `the headers are over the limit of ${HEADER_LIMIT_BYTES / 1024} KB`, {
      next: 'Probe a page with smaller headers.',
    });
  if (!/does not match the HTTP\/1\.1 protocol|^bad (response|upgrade)/.test(message) || /EOF/.test(message))
    return undefined;
  return new Gap('unreadable', `the answer is not strict HTTP/1.1: ${message}`, {
    next: "Check the URL's scheme and port, or probe the app through its proxy.",
  });
}

function turnedAway(answer: Answer, by: string): Gap {
  const next =
    answer.status === 429
      ? 'Let this machine through the rate limit, or raise `interval`.'
      : 'Let this machine through, or send a bypass token or credentials in `headers`.';
  return new Gap('unreachable', `turned away by ${by} with HTTP ${answer.status}`, {
    next,
    retryAt: retryAtOf(answer),
  });
}

export function visitorFor(
  request: RequestConfig,
  setup: Setup,
  { mayExpectWall, isFile }: VisitorOptions = {},
): Visitor {
  const dispatcher = agentFor(setup, request.ca, 'app');
  const { httpProxy, httpsProxy } = proxiesOf(setup.env);
  const timeoutMs = request.timeout ?? Math.min(LONGEST_WAIT_MS, setup.config.timeout / 2);
  const headers = { accept: '*/*', 'cache-control': 'no-cache', ...request.headers };
  const givenCookies = Object.entries(headers).find(([name]) => name.toLowerCase() === 'cookie')?.[1];
  const limits = { timeoutMs, limitBytes: BODY_LIMIT_BYTES, truncate: true, fresh: true };

  /** Throws the gap for an answer that is not the origin's. */
  function requireOrigin(answer: Answer): void {
    const { status } = answer;
    const wall = wallOf(answer);
    if (wall && !(mayExpectWall && status >= 300 && request.status?.includes(status))) throw turnedAway(answer, wall);
    if (hasExpectedStatus(request, status)) return;
    if (status === 429) throw turnedAway(answer, 'a rate limit');
    if (status === 407 || status === 511) throw turnedAway(answer, 'a proxy');
    if (isPasswordPrompt(answer)) throw turnedAway(answer, 'a password prompt');
  }

  function missOf(error: unknown, url: URL, sent: Sent[]): Visit {
    if (error instanceof Gap && (!(error instanceof NoAnswer) || error.sent))
      sent.push({ path: pathOf(url), status: 0, count: 1 });
    if (!(error instanceof NoAnswer)) throw error;
    const ownLimit = ownLimitOf(error);
    if (ownLimit || !isOrigins(error, url, Boolean(httpProxy || httpsProxy))) throw ownLimit ?? error;
    return { miss: `gave no answer: ${error.message}` };
  }

  return async (first, signal, sent, jar = new CookieJar()) => {
    let [url, method, body] = [first, request.method, request.body];
    const avoidsLogin = !isFile && !isLoginUrl(first);
    for (let hop = 0; hop <= MOST_REDIRECTS; hop += 1) {
      const cookie = jar.headerFor(url, givenCookies);
      let answer: Answer;
      try {
        answer = await exchange({
          url,
          method,
          body,
          headers: { ...headers, ...(cookie && { cookie }) },
          dispatcher,
          signal,
          ...limits,
        });
      } catch (error) {
        return missOf(error, url, sent);
      }
      const { status } = answer;
      sent.push({ path: pathOf(url), status, count: 1 });
      requireOrigin(answer);
      const otherPage = isSamePage(first, url, jar) ? undefined : url.pathname;
      jar.keep(answer.cookies, url);
      if (hop > 0 && avoidsLogin && isLoginPage(answer))
        return { redirect: `redirected to a login page at ${url.pathname}` };
      const location = REDIRECTS.includes(status) ? answer.header('location') : undefined;
      if (hasExpectedStatus(request, status) || location === undefined || !URL.canParse(location, url.href))
        return { answer, url, cookies: jar, otherPage };
      const target = new URL(location, url);
      if (avoidsLogin && isLoginUrl(target))
        return { redirect: `redirected to a login page at ${target.origin}${target.pathname}` };
      if (!staysHome(url, target))
        return { redirect: `redirected to another site, ${target.origin}${target.pathname}` };
      if (status < 307 && method !== 'HEAD') [method, body] = ['GET', undefined];
      url = Object.assign(target, { username: first.username, password: first.password });
    }
    return { miss: `redirected more than ${MOST_REDIRECTS} times` };
  };
}
