// A proxy's log may hold several services. `match` picks the one to verify, or else the probes show which it is.
import { isIP } from 'node:net';
import { fitsGlob } from '../../core/glob.js';
import { getOrCreate } from '../../core/numbers.js';
import type { Doubt } from './doubts.js';
import { getterOf } from './fields.js';
import { given, type Line } from './line.js';

const MOST_ROUTES = 1000;
const BACKEND_NAMES = [
  'backend',
  'upstream',
  'proxy_upstream_name',
  'upstream_cluster',
  'cluster',
  'router',
  'service',
];
const ADDRESS_NAMES = ['upstream', 'upstream_addr', 'upstream_host'];
const HOST_NAMES = ['host', 'authority'];

/** A line's own field of that name, or else what its format has for a backend, an address or a host. */
function valuesOf(name: string): (line: Line) => string[] {
  const get = getterOf(name);
  return (line) => {
    const own = line.values && get(line.values)?.toString();
    const host = HOST_NAMES.includes(name) ? (own ?? line.host ?? /^https?:\/\/([^/]+)/.exec(line.target)?.[1]) : '';
    return [
      own,
      own === undefined && BACKEND_NAMES.includes(name) ? line.backend : undefined,
      own === undefined && ADDRESS_NAMES.includes(name) ? line.address : undefined,
      host || undefined,
      host?.toLowerCase().replace(/:\d+$/, '') || undefined,
    ].filter((value) => value !== undefined);
  };
}

/** Where the proxy sent a request, as far as it knows that even when no upstream is up. */
const routeOf = (line: Line): string | undefined => line.values?.RouterName?.toString() ?? line.backend ?? line.host;

/** Takes the lines of one log in order, and says whether each is this service's. */
export function lineMatcher(match: Record<string, string>): (line: Line) => boolean {
  const filters = Object.entries(match).map(([name, wanted]) => ({ read: valuesOf(name), wanted }));
  if (filters.length === 0) return () => true;
  const routes = new Set<string>();
  return (line) => {
    const route = routeOf(line);
    // With no upstream up, a proxy's 503 leaves out the very field that `match` may name.
    const isOurOutage = line.status >= 500 && route !== undefined && routes.has(route);
    const matches = filters.every(({ read, wanted }) => {
      const values = read(line);
      if (values.some((value) => value === wanted || (wanted.includes('*') && fitsGlob(wanted, value)))) return true;
      return isOurOutage && !line.address && !values.some((value) => given(value) && value !== route);
    });
    if (matches && route !== undefined && routes.size < MOST_ROUTES) routes.add(route);
    return matches;
  };
}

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

type Entry = [name: string, service: Service];

export interface Choice {
  /** The services whose lines count. */
  names: string[];
  /** Probes or a release's label have shown them to be the ones to verify. */
  isShown: boolean;
  note?: string;
  /** Set if the lines that are left out might change the verdict. */
  gap?: Doubt;
}

/** An address or a bare name as the host is a way to reach a service, and not its name. */
function siteOf(host: string | undefined): string {
  const name = host?.toLowerCase().replace(/^www\.|:\d+$/g, '') ?? '';
  return name.includes('.') && !isIP(name) ? name : UNNAMED;
}

const isNamed = ([name]: Entry): boolean => name !== UNNAMED;
const namesOf = (entries: Entry[]): string[] => entries.map(([name]) => name);

function shown(entries: Entry[]): string {
  const names = entries.slice(0, MOST_SHOWN).map(([name]) => name || 'lines that name none');
  return names.join(', ') + (entries.length > MOST_SHOWN ? ` and ${entries.length - MOST_SHOWN} more` : '');
}

function adviceFor(entries: Entry[]): string {
  const [example, { key }] = entries[0] as Entry;
  return `Set traffic.accessLog.match to this service's lines, as in { ${key}: "${example}" }. A * stands for any text.`;
}

const undecided = (named: Entry[]): Choice => ({
  names: [],
  isShown: false,
  gap: { detail: `it holds several services: ${shown(named)}`, next: adviceFor(named) },
});

export class Services {
  #all = new Map<string, Service>([[UNNAMED, { key: 'host', probedAt: 0, failedAt: 0, hasRelease: false }]]);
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

  /** An Istio sidecar also logs the calls that its app makes. Those are left out. */
  #incoming(): Entry[] {
    const all = [...this.#all];
    const inbound = all.filter(([name]) => name.startsWith('inbound|'));
    return inbound.length > 0 ? inbound : all;
  }

  /** For a run. Probes and failures from before `since` may be another release's. */
  chooseByProbes(since: number): Choice {
    const all = this.#incoming();
    const named = all.filter(isNamed);
    const probed = named.filter(([, { probedAt }]) => probedAt >= since);
    const ours = named.filter((one) => one[1].hasRelease || (probed.length === 1 && probed[0] === one));
    if (named.length < 2) return { names: namesOf(all), isShown: ours.length > 0 };
    if (ours.length === 0) return undecided(named);

    const choice = { names: namesOf(ours), isShown: true };
    const others = all.filter((one) => !ours.includes(one) && (isNamed(one) || one[1].failedAt > 0));
    const failing = others.filter(([, { failedAt }]) => failedAt >= since);
    const next = adviceFor(ours);
    if (failing.length > 0)
      return { ...choice, gap: { detail: `it holds failures that may be another service's: ${shown(failing)}`, next } };
    if (others.length === 0) return choice;
    return { ...choice, note: `Only the lines of ${shown(ours)} were counted, not ${shown(others)}. ${next}` };
  }

  /**
   * For a past range, whose probes may have been any service's. `run` is the run's choice, if there is a run.
   * `counted` are the services whose rows have been given out already.
   */
  chooseLike(run: Choice | undefined, counted: Set<string>, isComplete: boolean): Choice {
    const all = this.#incoming();
    const named = all.filter(isNamed);
    const isOurs = ([name]: Entry): boolean => run?.names.includes(name) === true;
    if (named.length < 2) {
      // A backend may have had another name before the deploy. Only the rest of the range shows that it is the only one.
      const mustWait = !isComplete && run?.isShown && !named.every(isOurs);
      return { names: mustWait ? [] : namesOf(all), isShown: false };
    }
    const isMixed = named.some((one) => counted.has(one[0]) && !isOurs(one));
    return run?.names.length && !isMixed ? { names: run.names, isShown: true } : undecided(named);
  }

  get areSeveral(): boolean {
    return this.#incoming().filter(isNamed).length > 1;
  }
}
