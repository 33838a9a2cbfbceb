// Flagger promotes a Deployment by copying its template to NAME-primary, and then scales the Deployment itself to zero.
import { Gap } from '../../kit/source.js';
import type { KubernetesApi } from './api.js';
import { readWorkload, type Workload } from './workloads.js';

/** A Deployment at zero replicas, with its primary's Pods once that has its images. Any other is returned as it is. */
export async function withPrimary(
  api: KubernetesApi,
  namespace: string,
  name: string,
  target: Workload,
): Promise<Workload> {
  if (target.desired > 0 || target.revision === undefined) return target;
  const primary = await readWorkload(api, namespace, 'deployment', `${name}-primary`).catch((error) =>
    error instanceof Gap ? undefined : Promise.reject(error),
  );
  if (
    primary?.ownerKind !== 'Canary' ||
    primary.revision === undefined ||
    primary.images.join() !== target.images.join()
  )
    return target;
  const pods = primary.pods.map(({ pod, revision }) => ({
    pod,
    revision: revision === primary.revision ? target.revision : undefined,
  }));
  return { ...primary, revision: target.revision, pods };
}
