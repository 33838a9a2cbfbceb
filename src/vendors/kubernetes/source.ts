import type { Rollout } from '../../core/observations.js';
import { list, quote } from '../../core/words.js';
import { incomparableImage, isImage, isUntagged, mayBeImage } from '../../kit/images.js';
import type { Setup, Source } from '../../kit/source.js';
import { KubernetesApi } from './api.js';
import { readRollout } from './argo.js';
import { type KubernetesConfig, workloadOf } from './config.js';
import { loadKubeconfig } from './kubeconfig.js';
import { containerOf, imagesOf, isReady, pulledImagesOf, resolvedImagesOf, restartsOf } from './pods.js';
import { readWorkload, type Workload, withPrimary, workloadsIn } from './workloads.js';

export async function kubernetesSource(
  config: KubernetesConfig,
  image: string | undefined,
  id: string,
  setup: Setup,
): Promise<Source> {
  const { context } = config;
  const api = await setup.shared.one(
    `kubeconfig ${context}`,
    async () => new KubernetesApi(await loadKubeconfig(setup.env, context), setup),
  );
  const { kind, name } = workloadOf(config);
  const namespace = config.namespace ?? api.namespace;
  const hasImage = (images: string[]): boolean => image === undefined || isImage(image, images);
  /** The revision that is judged: the first that was seen to carry the image, since a GitOps deploy arrives late. */
  let pinned: string | undefined;
  /** Each Pod's count of restarts when it was last seen ready. */
  let restartsWhenReady = new Map<string, number | undefined>();
  const pulled = new Set<string>();

  async function load(): Promise<Workload> {
    if (kind === 'rollout') return readRollout(api, namespace, name);
    const workload = await readWorkload(api, namespace, kind, name);
    return kind === 'deployment' ? withPrimary(api, namespace, name, workload) : workload;
  }

  /** Where one of the template and `image` has a tag and the other a digest, only the nodes can know both. */
  function carriesImage({ images, revision, pods }: Workload): boolean {
    if (image === undefined || hasImage(images)) return true;
    if (!images.some((one) => mayBeImage(image, one, []))) return false;
    const resolved = pods.filter((one) => one.revision === revision).flatMap(({ pod }) => resolvedImagesOf(pod));
    if (hasImage(resolved)) return true;
    const unclear = images.find((one) => mayBeImage(image, one, resolved));
    if (unclear && pinned === undefined) throw incomparableImage(image, unclear);
    return false;
  }

  return {
    id,
    role: 'containers',
    name: `${kind.toLowerCase()} ${namespace}/${name}`,
    reproduce: [
      'kubectl',
      ...(context ? ['--context', context] : []),
      '-n',
      namespace,
      'get',
      `${kind.toLowerCase()},pods`,
      '-o',
      'wide',
    ]
      .map(quote)
      .join(' '),
    async read() {
      const workload = await load();
      const { revision, images, desired, paused, inSteps, aborted, cannotCreate, pods } = workload;
      const carries = carriesImage(workload);
      if (carries) pinned ??= revision;
      const rollout: Rollout = { revision: pinned ?? null, desired, paused, inSteps };
      if (pinned === undefined) {
        rollout.awaited = carries
          ? 'the controller has not rolled the template out yet'
          : `its template has ${list(images)}, not ${image}`;
      } else if (revision !== undefined && revision !== pinned) {
        rollout.replacedBy = `revision ${revision} (${list(images)})`;
      } else if (aborted && revision === pinned) {
        rollout.replacedBy = `the stable revision (${aborted})`;
      } else {
        rollout.cannotCreate = cannotCreate;
      }
      for (const one of pods.flatMap(({ pod }) => pulledImagesOf(pod))) pulled.add(one);
      const containers = pods.map(({ pod, revision: own }) => {
        const running = imagesOf(pod.spec);
        // An admission webhook may have replaced the template's tag with its digest.
        const fits = hasImage(running) || running.every((one) => images.includes(one)) || running.some(isUntagged);
        const ours = pinned !== undefined && own === pinned && fits;
        return containerOf(
          pod,
          { ours, pulled, wasReady: restartsWhenReady.get(pod.metadata.uid) === restartsOf(pod) },
          image,
        );
      });
      restartsWhenReady = new Map(
        pods.map(({ pod }) => [
          pod.metadata.uid,
          isReady(pod) ? restartsOf(pod) : restartsWhenReady.get(pod.metadata.uid),
        ]),
      );
      return { kind: 'containers', containers, rollout };
    },
    candidates: () => workloadsIn(api, namespace),
  };
}
