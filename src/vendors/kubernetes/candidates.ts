// The workloads of a namespace. They are read from what they own, since the Role may list only that.
import { z } from 'zod';
import type { KubernetesApi } from './api.js';
import { KEY_OF_KIND } from './config.js';
import { metadata } from './pods.js';

export async function workloadsIn(api: KubernetesApi, namespace: string): Promise<string[]> {
  const owned = await Promise.all(
    ['replicasets', 'pods'].map((resource) => api.list(namespace, resource, {}, z.object({ metadata }))),
  );
  return owned
    .flat()
    .flatMap((one) => one.metadata.ownerReferences)
    .flatMap(({ kind = '', name }) => (KEY_OF_KIND[kind] ? `{ ${KEY_OF_KIND[kind]}: ${name} }` : []));
}
