import type { Rollout } from '../../core/observations.js';
import { list, quote } from '../../core/words.js';
import type { Setup, Source } from '../../kit/source.js';
import { KubernetesApi } from './api.js';
import { type KubernetesConfig, workloadOf } from './config.js';
import { loadKubeconfig } from './kubeconfig.js';
import { containerOf, imagesOf, isReady } from './pods.js';
import { readWorkload } from './workloads.js';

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
  const hasImage = (images: string[]): boolean => images.some((one) => one.includes(image ?? ''));
  /** The revision that is judged: the first that was seen to carry the image, since a GitOps deploy arrives late. */
  let pinned: string | undefined;
  let readyPods = new Set<string>();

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
      const { revision, images, desired, paused, cannotCreate, pods } = await readWorkload(api, namespace, kind, name);
      if (hasImage(images)) pinned ??= revision;
      const rollout: Rollout = { revision: pinned ?? null, desired, paused };
      if (pinned === undefined) {
        rollout.awaited = hasImage(images)
          ? 'the controller has not rolled the template out yet'
          : `its template has ${list(images)}, not ${image}`;
      } else if (revision !== undefined && revision !== pinned) {
        rollout.replacedBy = `revision ${revision} (${list(images)})`;
      } else {
        rollout.cannotCreate = cannotCreate;
      }
      const containers = pods.map(({ pod, revision: own }) =>
        containerOf(
          pod,
          pinned !== undefined && own === pinned && hasImage(imagesOf(pod.spec)),
          readyPods.has(pod.metadata.uid),
          image,
        ),
      );
      readyPods = new Set(
        pods.filter(({ pod }) => isReady(pod) || readyPods.has(pod.metadata.uid)).map(({ pod }) => pod.metadata.uid),
      );
      return { kind: 'containers', containers, rollout };
    },
  };
}
