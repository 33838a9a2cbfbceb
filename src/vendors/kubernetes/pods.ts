// A Pod in the core's terms. Restarts and OOM kills show only here, never in a workload's status.
import { z } from 'zod';
import { sumOf } from '../../core/numbers.js';
import type { Container } from '../../core/observations.js';
import { normalPath } from '../../core/paths.js';

const DEFAULT_PROBE_PERIOD_SECONDS = 10;
const PULL_FAILURES = ['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];
const USUAL_WAITS = ['ContainerCreating', 'PodInitializing'];

export const time = z.string().transform(Date.parse).pipe(z.number());
const texts = z.record(z.string(), z.string()).default({});

export const metadata = z.object({
  name: z.string(),
  uid: z.string(),
  generation: z.number().default(0),
  creationTimestamp: time,
  deletionTimestamp: time.nullish(),
  labels: texts,
  annotations: texts,
  ownerReferences: z.array(z.object({ uid: z.string() })).default([]),
});

export const conditions = z
  .array(
    z.object({ type: z.string(), status: z.string(), reason: z.string().optional(), message: z.string().optional() }),
  )
  .default([]);

const probe = z
  .object({ httpGet: z.object({ path: z.string().default('/') }).optional(), periodSeconds: z.number().optional() })
  .optional();
const container = z.object({ image: z.string(), readinessProbe: probe, livenessProbe: probe });
export const podSpec = z.object({ containers: z.array(container), initContainers: z.array(container).default([]) });

const state = z
  .object({
    waiting: z.object({ reason: z.string().default(''), message: z.string().optional() }).optional(),
    terminated: z
      .object({ exitCode: z.number(), reason: z.string().optional(), finishedAt: time.nullish() })
      .optional(),
  })
  .default({});
const statuses = z.array(z.object({ name: z.string(), restartCount: z.number(), state, lastState: state })).default([]);

export const podShape = z.object({
  metadata,
  spec: podSpec,
  status: z.object({
    phase: z.string().optional(),
    conditions,
    containerStatuses: statuses,
    initContainerStatuses: statuses,
  }),
});

export type Pod = z.output<typeof podShape>;

export const imagesOf = (spec: z.output<typeof podSpec>): string[] =>
  [...spec.containers, ...spec.initContainers].map(({ image }) => image);
export const isOwnedBy = (object: { metadata: z.output<typeof metadata> }, uid: string): boolean =>
  object.metadata.ownerReferences.some((owner) => owner.uid === uid);

const holds = ({ status }: Pod, type: string): boolean =>
  status.conditions.some((one) => one.type === type && one.status === 'True');
export const isReady = (pod: Pod): boolean => holds(pod, 'Ready') && pod.status.phase === 'Running';
const statusesOf = ({ status }: Pod): z.output<typeof statuses> => [
  ...status.containerStatuses,
  ...status.initContainerStatuses,
];

/** Deleted, evicted or shut down with its node. The controller replaces it. */
export const isLeaving = (pod: Pod): boolean =>
  Boolean(pod.metadata.deletionTimestamp) ||
  ['Failed', 'Succeeded'].includes(pod.status.phase ?? '') ||
  (holds(pod, 'DisruptionTarget') && !isReady(pod));

function stateOf(pod: Pod, ours: boolean, wasReady: boolean): Container['state'] {
  // A Pod of the release before can go on serving while it terminates.
  if (isLeaving(pod) && (ours || !isReady(pod))) return 'leaving';
  const waits = statusesOf(pod).flatMap((one) => one.state.waiting?.reason ?? []);
  if (waits.some((reason) => PULL_FAILURES.includes(reason))) return 'unpullable';
  if (isReady(pod))
    return pod.spec.containers.some((one) => one.readinessProbe ?? one.livenessProbe) ? 'healthy' : 'running';
  if (waits.includes('CrashLoopBackOff') || pod.status.containerStatuses.some((one) => one.state.terminated))
    return 'restarting';
  return wasReady ? 'unhealthy' : 'starting';
}

function detailOf(pod: Pod): string | undefined {
  const stuck = statusesOf(pod).find(({ state }) => state.waiting && !USUAL_WAITS.includes(state.waiting.reason));
  if (stuck)
    return [`${stuck.name}: ${stuck.state.waiting?.reason}`, stuck.state.waiting?.message].filter(Boolean).join(': ');
  const unscheduled = pod.status.conditions.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  return unscheduled && `${unscheduled.reason}: ${unscheduled.message}`;
}

export function containerOf(pod: Pod, ours: boolean, wasReady: boolean, image = ''): Container {
  const all = statusesOf(pod);
  const endings = all.flatMap(({ state, lastState }) =>
    state.terminated?.exitCode ? state.terminated : (lastState.terminated ?? []),
  );
  const [ending] = endings.sort((a, b) => (b.finishedAt ?? 0) - (a.finishedAt ?? 0));
  const probes = pod.spec.containers.flatMap((one) => [one.readinessProbe, one.livenessProbe]);
  const images = imagesOf(pod.spec);
  return {
    id: pod.metadata.uid,
    name: pod.metadata.name,
    image: images.find((one) => one.includes(image)) ?? images[0] ?? '',
    belongs: ours ? 'release' : 'other',
    state: stateOf(pod, ours, wasReady),
    createdAt: pod.metadata.creationTimestamp,
    // The kubelet counts every restart, so start times add nothing.
    startedAt: null,
    restarts: sumOf(all, ({ restartCount }) => restartCount),
    mostRestarts: Math.max(0, ...all.map(({ restartCount }) => restartCount)),
    exit: ending && { code: ending.exitCode, oomKilled: ending.reason === 'OOMKilled' },
    detail: detailOf(pod),
    healthChecks: probes.flatMap((one) =>
      one?.httpGet
        ? { path: normalPath(one.httpGet.path), everyMs: (one.periodSeconds || DEFAULT_PROBE_PERIOD_SECONDS) * 1000 }
        : [],
    ),
  };
}
