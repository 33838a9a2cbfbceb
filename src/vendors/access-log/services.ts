// A proxy's log may hold several services. Without `match`, this finds which of them is the one to verify.
import { isIP } from 'node:net';
import { getOrCreate } from '../../core/numbers.js';
import type { Line } from './line.js';

const MOST_SERVICES = 100;
const MOST_SHOWN = 5;
/** Lines that name no service. */
export const UNNAMED = '';

interface Service {
  /** The key of `match` that picks it. */
  key: 'backend' | 'host';
  /** When one of its lines last was a probe, and last was a failure. */
  probedAt: number;
  failedAt: number;
  /** One of its lines named the release. */
  hasRelease: boolean;
}

export interface Choice {
  counts(name: string): boolean;
  note?: string;
  /** Set if the lines that are left out might change the verdict. */
  gap?: { detail: string; next: string };
}

/** An address or a bare name as the host is a way to reach a service, and not its name. */
function siteOf(host: string | undefined): string {
  const name = host?.toLowerCase().replace(/^www\.|:\d+$/g, '') ?? '';
  return name.includes('.') && !isIP(name) ? name : UNNAMED;
}

const listed = (names: string[]): string =>
  names.slice(0, MOST_SHOWN).join(', ') + (names.length > MOST_SHOWN ? ` and ${names.length - MOST_SHOWN} more` : '');

export class Services {
  #all = new Map<string, Service>();
  /** Traefik names only the router when its service has no server. */
  #byRouter = new Map<unknown, string>();

  /** Notes the line's service, and returns its name. */
  see(line: Line, at: number, signs: { probe?: boolean; failed?: boolean; hasRelease?: boolean }): string {
    let name = line.ownLog ? UNNAMED : (line.backend ?? (line.host ? siteOf(line.host) : UNNAMED));
    const router = name === UNNAMED ? undefined : line.values?.RouterName;
    if (router && name === router) name = this.#byRouter.get(router) ?? name;
    else if (router && this.#byRouter.size < MOST_SERVICES) this.#byRouter.set(router, name);
    if (this.#all.size >= MOST_SERVICES && !this.#all.has(name) && !signs.probe) name = 'others';
    const service = getOrCreate(this.#all, name, (): Service => {
      return { key: line.backend ? 'backend' : 'host', probedAt: 0, failedAt: 0, hasRelease: false };
    });
    if (signs.probe) service.probedAt = Math.max(service.probedAt, at);
    if (signs.failed) service.failedAt = Math.max(service.failedAt, at);
    if (signs.hasRelease) service.hasRelease = true;
    return name;
  }

  get areSeveral(): boolean {
    return this.#all.size - Number(this.#all.has(UNNAMED)) > 1;
  }

  /** Probes and failures from before `since` may be another release's. */
  choose(since: number): Choice {
    // An Istio sidecar also logs the calls that its app makes.
    const isSidecar = [...this.#all.keys()].some((name) => name.startsWith('inbound|'));
    const isIncoming = (name: string): boolean => !isSidecar || name.startsWith('inbound|');
    const all = [...this.#all].filter(([name]) => isIncoming(name));
    const named = all.filter(([name]) => name !== UNNAMED);
    if (named.length < 2) return { counts: isIncoming };

    const probed = named.filter(([, { probedAt }]) => probedAt >= since);
    const ours = named.filter((one) => one[1].hasRelease || (probed.length === 1 && probed[0] === one));
    const names = ours.map(([name]) => name);
    const others = all.filter(([name]) => !names.includes(name));
    const counts = (name: string): boolean => names.includes(name);
    const [example, { key }] = ours[0] ?? (named[0] as [string, Service]);
    const next = `Set traffic.accessLog.match to this service's lines, as in { ${key}: "${example}" }. A * stands for any text.`;
    const shown = (some: typeof all): string => listed(some.map(([name]) => name || `lines with no ${key}`));
    if (ours.length === 0) return { counts, gap: { detail: `it holds several services: ${shown(named)}`, next } };
    const failing = others.filter(([, { failedAt }]) => failedAt >= since);
    if (failing.length > 0)
      return { counts, gap: { detail: `it holds failures that may be another service's: ${shown(failing)}`, next } };
    if (others.length === 0) return { counts };
    return { counts, note: `Only the lines of ${listed(names)} were counted, not ${shown(others)}. ${next}` };
  }
}
