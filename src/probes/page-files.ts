// The scripts and stylesheets that an HTML page loads from its own origin. Without them the page is blank, whatever its status.
import type { DefaultTreeAdapterTypes as Html } from 'parse5';
import { SECOND_MS } from '../core/numbers.js';
import type { Sent } from '../core/observations.js';
import type { Answer } from '../kit/net/request.js';
import { pathOf } from '../kit/own-requests.js';
import { Gap, type Poll, type Setup } from '../kit/source.js';
import { isLoginPage } from './answer.js';
import type { RequestConfig } from './config.js';
import { type Page, type Visit, type Visitor, visitorFor } from './visit.js';

const MOST_FILES = 20;
/** As in browsers. The parser's time grows with the square of the depth. */
const MOST_DEPTH = 512;
const AT_ONCE = 6;
/** The start of a file shows what it is. A server that honours this never sees a download broken off. */
const RANGE = 'bytes=0-65535';
/** The answer to a range of a file that is there, and empty. */
const RANGE_NOT_SATISFIABLE = 416;
/** A file that was served is asked for again after this share of `stableFor`, or after this time if that is sooner. */
const RECHECK = { shareOfStableFor: 1 / 6, mostMs: 30 * SECOND_MS };
/** After a miss it must be served so many times in a row first, or a file that only some instances lack would pass. */
const PASSES_AFTER_A_MISS = 5;

const CLASSIC_SCRIPT = /^((text|application)\/(x-)?(java|ecma)script)?$/;
/** No script or stylesheet starts with a tag. Old scripts may start with `<!--`. */
const MARKUP = /^\s*(<!--(?:(?!-->).)*-->\s*)*<(!doctype|[a-z])/is;

export interface PageFile {
  url: URL;
  kind: 'script' | 'module' | 'stylesheet';
}

const hasHtmlType = ({ header }: Answer): boolean =>
  /^\s*(text\/html|application\/xhtml\+xml)\b/i.test(header('content-type') ?? '');

/** In the page's order. The parser leaves out what is in a comment, a `<noscript>` or a `<template>`. */
async function elementsOf(text: string): Promise<Html.Element[]> {
  const { parse, defaultTreeAdapter, html } = await import('parse5');
  const [document, tooDeep] = [defaultTreeAdapter.createDocument(), new Error('too deep')];
  let depth = 0;
  const treeAdapter = {
    ...defaultTreeAdapter,
    createDocument: () => document,
    onItemPush(): void {
      if (++depth > MOST_DEPTH) throw tooDeep;
    },
    onItemPop(): void {
      depth -= 1;
    },
  };
  try {
    parse(text, { treeAdapter });
  } catch (error) {
    if (error !== tooDeep) throw error;
  }
  const elements: Html.Element[] = [];
  const collect = (parent: Html.ParentNode): void => {
    for (const child of parent.childNodes.filter(defaultTreeAdapter.isElementNode)) {
      if (child.namespaceURI === html.NS.HTML) elements.push(child);
      collect(child);
    }
  };
  collect(document);
  return elements;
}

const attributeOf = ({ attrs }: Html.Element, name: string): string | undefined =>
  attrs.find((one) => one.name === name)?.value.trim();

/** Undefined for an element that makes a browser of today load no script or stylesheet. */
function kindOf(element: Html.Element): PageFile['kind'] | undefined {
  const has = (name: string): boolean => attributeOf(element, name) !== undefined;
  const type = attributeOf(element, 'type')?.toLowerCase() ?? '';
  if (element.tagName === 'script') {
    if (type === 'module') return 'module';
    return CLASSIC_SCRIPT.test(type) && !has('nomodule') ? 'script' : undefined;
  }
  const rel = element.tagName === 'link' ? (attributeOf(element, 'rel')?.toLowerCase().split(/\s+/) ?? []) : [];
  if (rel.includes('modulepreload')) return 'module';
  const isApplied = rel.includes('stylesheet') && !rel.includes('alternate') && !has('disabled');
  return isApplied && /^(text\/css\b|$)/.test(type) ? 'stylesheet' : undefined;
}

const keyOf = ({ url }: PageFile): string => pathOf(url) + url.search;

/** Each file once, with those of `<script>` elements first. */
export async function filesIn(text: string, page: URL): Promise<PageFile[]> {
  const [scripts, links]: [PageFile[], PageFile[]] = [[], []];
  let base: URL | undefined;
  for (const element of await elementsOf(text)) {
    const isScript = element.tagName === 'script';
    const [kind, address] = [kindOf(element), attributeOf(element, isScript ? 'src' : 'href')];
    if (element.tagName === 'base' && address !== undefined) base ??= URL.parse(address, page.href) ?? page;
    const url = kind && address && URL.parse(address, (base ?? page).href);
    // A blob: URL has the page's origin too.
    if (url && url.origin === page.origin && url.protocol === page.protocol)
      (isScript ? scripts : links).push({
        url: Object.assign(url, { username: page.username, password: page.password }),
        kind,
      });
  }
  return [...new Map([...scripts, ...links].map((file) => [keyOf(file), file])).values()];
}

/** Why a page does not work. `by` is the answer that came for the file, if one did. */
export interface FileFault {
  answer: 'wrong' | 'redirected';
  detail: string;
  by?: Answer;
}

const nameOf = ({ url, kind }: PageFile): string => `its ${kind === 'module' ? 'script' : kind} ${pathOf(url)}`;

function faultOf(file: PageFile, visit: Exclude<Visit, { redirect: string }>): FileFault | undefined {
  if ('miss' in visit) return { answer: 'wrong', detail: `${nameOf(file)} ${visit.miss}` };
  const { answer: by, otherPage } = visit;
  if (by.status === RANGE_NOT_SATISFIABLE) return undefined;
  if (by.status >= 300) return { answer: 'wrong', detail: `${nameOf(file)} answered ${by.status}`, by };
  // A browser runs a classic script that is only labelled as HTML, unless it is told not to.
  const isRefused =
    hasHtmlType(by) && (file.kind !== 'script' || /nosniff/i.test(by.header('x-content-type-options') ?? ''));
  if (!isRefused && !MARKUP.test(by.text.slice(0, 4000))) return undefined;
  return otherPage && isLoginPage(by)
    ? { answer: 'redirected', detail: `${nameOf(file)} is redirected to a login page` }
    : { answer: 'wrong', detail: `${nameOf(file)} is answered with an HTML page`, by };
}

/** Makes one visit, and reports its requests as the verifier's own. */
export type Reporting = <Result>(url: string | URL, send: (sent: Sent[]) => Promise<Result>) => Promise<Result>;

/** Remembers which of one probe's files were served, so that they are not asked for each time. */
export class PageFiles {
  #visitors: Record<'script' | 'stylesheet', Visitor>;
  #parsed: { text: string; place: string; files: PageFile[] } | undefined;
  #history = new Map<string, { dueAt: number; passesOwed: number }>();
  #live: number | null = null;

  constructor({ url, headers, ca, timeout }: RequestConfig, setup: Setup) {
    const visitor = (accept: string): Visitor =>
      visitorFor({ url, method: 'GET', headers: { ...headers, accept, range: RANGE }, ca, timeout }, setup, {
        isFile: true,
      });
    this.#visitors = { script: visitor('*/*'), stylesheet: visitor('text/css,*/*;q=0.1') };
  }

  /** Throws a gap when what stands in a file's way is not the origin, and no other file is at fault. */
  async check(page: Page, poll: Poll, reporting: Reporting): Promise<{ fault?: FileFault; notes: string[] }> {
    if (page.answer.status >= 300 || !hasHtmlType(page.answer)) return { notes: [] };
    const all = await this.#filesOf(page);
    const files = all.slice(0, MOST_FILES);
    const notes = all.length > files.length ? [`Only ${MOST_FILES} scripts and stylesheets of a page are checked`] : [];
    const due = this.#due(files, poll.view.live);
    for (let start = 0; start < due.length; start += AT_ONCE) {
      const some = due.slice(start, start + AT_ONCE);
      const results = await Promise.allSettled(some.map((file) => this.#ask(file, page, poll, reporting, notes)));
      const [fault] = results.flatMap((result) => (result.status === 'fulfilled' && result.value) || []);
      if (fault) return { fault, notes };
      for (const result of results) if (result.status === 'rejected') throw result.reason;
    }
    return { notes };
  }

  async #filesOf({ answer: { text }, url }: Page): Promise<PageFile[]> {
    const place = url.origin + url.pathname;
    if (this.#parsed?.text !== text || this.#parsed.place !== place)
      this.#parsed = { text, place, files: await filesIn(text, url) };
    return this.#parsed.files;
  }

  #due(files: PageFile[], live: number | null): PageFile[] {
    const keys = new Set(files.map(keyOf));
    for (const [key, known] of this.#history) {
      if (!keys.has(key)) this.#history.delete(key);
      // Until the release was live, the one before may have served it.
      else if (live !== this.#live) known.dueAt = 0;
    }
    this.#live = live;
    return files.filter((file) => (this.#history.get(keyOf(file))?.dueAt ?? 0) <= Date.now());
  }

  async #ask(
    file: PageFile,
    { cookies }: Page,
    { policy, signal }: Poll,
    reporting: Reporting,
    notes: string[],
  ): Promise<FileFault | undefined> {
    const visitor = this.#visitors[file.kind === 'stylesheet' ? file.kind : 'script'];
    const visit = await reporting(file.url, (sent) => visitor(file.url, signal, sent, cookies)).catch((error) => {
      if (!(error instanceof Gap)) throw error;
      const { kind, reason, detail, ...more } = error.report;
      throw new Gap(reason, `${nameOf(file)}: ${detail}`, more);
    });
    if ('redirect' in visit) notes.push(`${pathOf(file.url)} is redirected to another site, and was not checked there`);
    const fault = 'redirect' in visit ? undefined : faultOf(file, visit);
    const owed = this.#history.get(keyOf(file))?.passesOwed ?? 0;
    const passesOwed = fault ? PASSES_AFTER_A_MISS : Math.max(0, owed - 1);
    const pauseMs = Math.min(RECHECK.mostMs, RECHECK.shareOfStableFor * policy.stableForMs);
    this.#history.set(keyOf(file), { passesOwed, dueAt: passesOwed > 0 ? 0 : Date.now() + pauseMs });
    return fault;
  }
}
