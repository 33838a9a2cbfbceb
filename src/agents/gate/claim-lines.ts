// The lines that hold the claim's own words to the record: its service, its version and its routes.
import { commandVisits, isOnRoute, routesIn } from '../../core/claimed-routes.js';
import { isGood, isServerError } from '../../core/facts/requests.js';
import { countOf } from '../../core/facts/routes.js';
import { servedSoFar } from '../../core/facts/served.js';
import { observationEndOf } from '../../core/facts/state.js';
import { syntheticEntries } from '../../core/facts/synthetic.js';
import { normalPath } from '../../core/paths.js';
import { list, plural } from '../../core/words.js';
import { pathOf } from '../../kit/own-requests.js';
import { knownNames, subjectsIn } from './claim-subjects.js';
import type { Demands } from './demands.js';
import type { Observed, OwnRecord } from './record.js';
import { type GateLine, line } from './ruling.js';

type Evidence = Record<string, unknown>;

const evidenceOf = ({ criteria }: OwnRecord, id: string): Evidence =>
  criteria.find((one) => one.id === id)?.evidence ?? {};

export const probedHosts = (own: OwnRecord): string[] => [evidenceOf(own, 'url').hosts ?? []].flat().map(String);

function trafficOn(route: string, own: OwnRecord, run: Observed | undefined): string | undefined {
  const counted = Object.entries(Object(evidenceOf(own, 'traffic').paths)).find(
    ([key, count]) => isOnRoute(route, normalPath(key)) && Number(count) > 0,
  );
  if (counted) return `got ${plural(Number(counted[1]), 'real request')}`;
  if (!run) return undefined;
  const facts = run.facts();
  const served = observationEndOf(facts)?.served ?? servedSoFar(run.policy, facts);
  for (const [kind, entries] of [
    ['real', served.entries],
    ['synthetic', syntheticEntries(facts)],
  ] as const) {
    const onRoute = entries.filter(({ path }) => path !== null && isOnRoute(route, path));
    const good = Math.floor(countOf(onRoute, isGood));
    if (good > countOf(onRoute, isServerError)) return `got ${plural(good, `${kind} request`)}`;
  }
  return undefined;
}

function checkOn(route: string, own: OwnRecord, isStrict: boolean): string | undefined {
  const probes: Evidence[] = [evidenceOf(own, 'url').probes].flat().map(Object);
  const isProbed = ({ url, status }: Evidence): boolean =>
    Number(status) < 400 && URL.canParse(String(url)) && isOnRoute(route, pathOf(String(url)));
  if (probes.some(isProbed)) return 'was probed';
  // The output of an http check has the status and the path of each request.
  const visits = ({ type, cmd, output }: Evidence): boolean =>
    type === 'http'
      ? [...String(output).matchAll(/^[123]\d\d (.*)/gm)].some(([, path = '']) => isOnRoute(route, path))
      : type === 'cmd' && commandVisits(route, String(cmd));
  const check = own.criteria.find(
    ({ status, evidence }) => status === 'pass' && visits(evidence) && !(isStrict && evidence.can_fail === false),
  );
  return check && `passed the check ${check.id}`;
}

function routeLine(route: string, own: OwnRecord, run: Observed | undefined, { strict }: Demands): GateLine {
  const shown = trafficOn(route, own, run) ?? checkOn(route, own, strict !== undefined);
  const gap = 'is in the claim, but no request or check shows that it works. `verify --claim` waits for its traffic';
  return line('route', shown !== undefined, `${route} ${shown ?? gap}`, { code: 'claimed_route', route });
}

export async function claimLines(own: OwnRecord, run: Observed | undefined, demands: Demands): Promise<GateLine[]> {
  const claim = demands.claim ?? own.claim;
  const known = demands.claim === undefined ? undefined : await knownNames('.', demands.out);
  const { releases, services } = subjectsIn(claim, own, known);
  return [
    ...(releases.length > 0
      ? [line('release', false, `the record is about ${own.release}, not ${list(releases)}`)]
      : []),
    ...(services.length > 0
      ? [line('service', false, `the record is about ${own.service}, not ${list(services)}`)]
      : []),
    ...routesIn(claim, probedHosts(own)).map((route) => routeLine(route, own, run, demands)),
  ];
}
