// What a Compose file or Kubernetes manifests in the folder say about the service.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { MB, readText } from '../../kit/text-input.js';
import { UsageError } from '../../kit/usage-error.js';

const FILE_LIMIT_BYTES = 5 * MB;
const COMPOSE_FILES = ['compose.yaml', 'compose.yml', 'docker-compose.yaml', 'docker-compose.yml'];
const MANIFEST_FOLDERS = ['.', 'k8s', 'kubernetes', 'deploy', 'manifests', 'k8s/base'];
const KEYS = { Deployment: 'deployment', StatefulSet: 'statefulSet', DaemonSet: 'daemonSet' } as const;
const NOT_THE_APP =
  /(^|\/)(postgres|mysql|mariadb|redis|valkey|mongo|rabbitmq|memcached|nginx|traefik|caddy|prometheus|grafana|elasticsearch)\b/;

export interface Discovery {
  /** The file that it came from. */
  origin: string;
  containers: object;
  url?: string;
}

const scalar = z.union([z.string(), z.number()]).transform(String);

const composeShape = z.object({
  name: z.string().optional(),
  services: z.record(
    z.string(),
    z.object({
      image: z.string().optional(),
      build: z.unknown().optional(),
      ports: z
        .array(
          z.union([scalar, z.object({ published: scalar.optional() }).transform(({ published }) => `${published}:0`)]),
        )
        .default([]),
      healthcheck: z.object({ test: z.union([z.string(), z.array(scalar)]).optional() }).optional(),
    }),
  ),
});

const container = z.object({
  image: z.string().default(''),
  readinessProbe: z.object({ httpGet: z.object({ path: z.string() }).optional() }).optional(),
});
const workloadShape = z.object({
  kind: z.enum(['Deployment', 'StatefulSet', 'DaemonSet']),
  metadata: z.object({ name: z.string(), namespace: z.string().optional() }),
  spec: z.object({ template: z.object({ spec: z.object({ containers: z.array(container) }) }) }).optional(),
});
const ingressShape = z.object({
  kind: z.literal('Ingress'),
  spec: z.object({ rules: z.array(z.object({ host: z.string().regex(/^[\w.-]+$/) })) }),
});

/** A file that is no plain YAML, such as a Helm template, has nothing to offer. */
async function documentsOf(file: string): Promise<unknown[]> {
  const text = await readText(file, FILE_LIMIT_BYTES).catch((error) =>
    error instanceof UsageError ? '' : Promise.reject(error),
  );
  return parseAllDocuments(text, { merge: true, logLevel: 'silent' }).flatMap((document) =>
    document.errors.length > 0 ? [] : [document.toJS({ maxAliasCount: -1 })],
  );
}

async function fromCompose(folder: string, wanted: string | undefined): Promise<Discovery | undefined> {
  const origin = COMPOSE_FILES.find((name) => existsSync(join(folder, name)));
  const compose = origin && composeShape.safeParse((await documentsOf(join(folder, origin)))[0]).data;
  if (!origin || !compose) return undefined;
  const rank = ([name, { build, image = '', ports }]: [string, (typeof compose.services)[string]]): number =>
    8 * Number(name === wanted) +
    4 * Number(!NOT_THE_APP.test(image)) +
    2 * Number(ports.length > 0) +
    Number(build !== undefined);
  const [service, app] = Object.entries(compose.services).sort((a, b) => rank(b) - rank(a))[0] ?? [];
  if (!app) return undefined;
  const project =
    compose.name ??
    basename(resolve(folder))
      .toLowerCase()
      .replace(/[^\w-]/g, '');
  const port = /(?:^|:)(\d+):\d+(?:\/tcp)?$/.exec(app.ports[0] ?? '')?.[1];
  const path = /https?:\/\/[^\s/,]+(\/[^\s'",]*)/.exec(String(app.healthcheck?.test))?.[1] ?? '/';
  return {
    origin,
    containers: { docker: { compose: project, service } },
    url: port && `http://localhost:${port}${path}`,
  };
}

async function fromManifests(folder: string, wanted: string | undefined): Promise<Discovery | undefined> {
  const folders = MANIFEST_FOLDERS.filter((name) =>
    statSync(join(folder, name), { throwIfNoEntry: false })?.isDirectory(),
  );
  const files = folders.flatMap((name) =>
    readdirSync(join(folder, name))
      .filter((file) => /\.ya?ml$/i.test(file) && !file.includes('-lock.'))
      .map((file) => join(name, file)),
  );
  const documents = (
    await Promise.all(
      files.map(async (origin) => (await documentsOf(join(folder, origin))).map((data) => ({ origin, data }))),
    )
  ).flat();
  const workloads = documents.flatMap(({ origin, data }) => {
    const workload = workloadShape.safeParse(data).data;
    return workload ? { origin, ...workload, app: workload.spec?.template.spec.containers[0] } : [];
  });
  const found =
    workloads.find(({ metadata }) => metadata.name === wanted) ??
    workloads.find(({ app }) => !NOT_THE_APP.test(app?.image ?? '')) ??
    workloads[0];
  if (!found) return undefined;
  const host = documents.map(({ data }) => ingressShape.safeParse(data).data?.spec.rules[0]?.host).find(Boolean);
  return {
    origin: found.origin,
    containers: { kubernetes: { namespace: found.metadata.namespace, [KEYS[found.kind]]: found.metadata.name } },
    url: host && `https://${host}${found.app?.readinessProbe?.httpGet?.path ?? '/'}`,
  };
}

/** With both, the Compose file is most likely for development. */
export const discover = async (folder: string, service: string | undefined): Promise<Discovery | undefined> =>
  (await fromManifests(folder, service)) ?? fromCompose(folder, service);
