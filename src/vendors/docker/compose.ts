// What a Compose project in the folder says about each of its services.
import { basename } from 'node:path';
import { repositoryOf } from '../../core/facts/containers.js';
import type { Environment } from '../../kit/environment.js';
import type { Discovery } from '../../kit/vendor.js';
import { interpolate, readProject, type Service } from './compose-project.js';

const PUBLISHED_PORT = /^(?:(.*):)?(\d+):(\d+)(?:\/tcp)?$/;
const HEALTH_URL = /(?:https?:\/\/|localhost|127\.0\.0\.1)[^\s/,'"]*(\/[^\s'",?;|)]*)?/;
const EVERY_ADDRESS = ['', '0.0.0.0', '::', '[::]'];
/** Debuggers and metrics pages. */
const SIDE_PORTS = ['9229', '5005', '5678', '2345', '9464'];

type Fill = (text: string | undefined) => string;

/** The address that Traefik, caddy-docker-proxy or nginx-proxy gives the service. */
function routedOrigin({ labels = {}, environment = {} }: Service, fill: Fill): string | undefined {
  const routers = Object.entries(labels).filter(([key]) => key.startsWith('traefik.http.routers.'));
  const named = [
    ...routers.map(([, rule]) => /\bHost\([`"]([^`"]*)/.exec(fill(rule))?.[1]),
    ...[labels.caddy, environment.VIRTUAL_HOST].map((hosts) => fill(hosts).split(/[\s,]/)[0]),
  ];
  const host = named.find((one) => one && /^\w[\w.-]*\w$/.test(one));
  const entries = routers.filter(([key]) => /\.(entrypoints|tls\b.*)$/i.test(key));
  const isPlain = entries.length > 0 && entries.every(([, value]) => /^(web|http)$/.test(value ?? ''));
  return host && `${isPlain ? 'http' : 'https'}://${host}`;
}

function publishedOrigin({ ports = [] }: Service, healthUrl: string, fill: Fill): string | undefined {
  const published = ports.map((port) => PUBLISHED_PORT.exec(fill(port))).filter((match) => match !== null);
  const checked = /:(\d+)(\/|$)/.exec(healthUrl)?.[1];
  const [, address = '', port, target] =
    published.find((match) => match[3] === checked) ??
    published.find((match) => !SIDE_PORTS.includes(match[3] ?? '')) ??
    [];
  const host = EVERY_ADDRESS.includes(address) ? 'localhost' : address.replace(/^([^[].*:.*|:.*)$/, '[$1]');
  return port && `${target === '443' || target === '8443' ? 'https' : 'http'}://${host}:${port}`;
}

export async function fromCompose(folder: string, env: Environment): Promise<Discovery[]> {
  const project = await readProject(folder, env);
  if (!project) return [];
  const fill: Fill = (text) => interpolate(text ?? '', project.variables);
  const profiles = project.variables.COMPOSE_PROFILES?.split(',') ?? [];
  const mustFinish = (name: string): boolean =>
    [...project.services.values()].some(
      ({ depends_on }) => depends_on?.[name]?.condition === 'service_completed_successfully',
    );
  return [...project.services].map(([name, service]) => {
    const [healthUrl = '', path = '/'] = HEALTH_URL.exec(String(service.healthcheck?.test)) ?? [];
    const base = routedOrigin(service, fill) ?? publishedOrigin(service, fill(healthUrl), fill);
    const serves = Boolean(base || healthUrl || service.ports?.length || service.expose?.length);
    const isOff = Boolean(service.profiles?.length) && !service.profiles?.some((one) => profiles.includes(one));
    const image = fill(service.image);
    return {
      origin: project.origin,
      name,
      image,
      section: { compose: project.name, service: name },
      // A variable in the path may be a secret, and must not be copied into the config.
      url: base && `${base}${path.includes('$') ? '/' : path}`,
      isOwn: service.build !== undefined || basename(repositoryOf(image)) === project.name,
      serves,
      isOccasional: isOff || mustFinish(name) || (!serves && ['no', 'false'].includes(service.restart ?? '')),
    };
  });
}
