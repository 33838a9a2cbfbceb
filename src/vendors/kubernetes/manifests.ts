// What the manifests in the folder say about the service.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { documentsOf, NOT_THE_APP } from '../../kit/project-files.js';
import type { Discovery } from '../../kit/vendor.js';

const MANIFEST_FOLDERS = ['.', 'k8s', 'kubernetes', 'deploy', 'manifests', 'k8s/base'];
const KEYS = { Deployment: 'deployment', StatefulSet: 'statefulSet', DaemonSet: 'daemonSet' } as const;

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

export async function fromManifests(folder: string, wanted: string | undefined): Promise<Discovery | undefined> {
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
    section: { namespace: found.metadata.namespace, [KEYS[found.kind]]: found.metadata.name },
    url: host && `https://${host}${found.app?.readinessProbe?.httpGet?.path ?? '/'}`,
  };
}
