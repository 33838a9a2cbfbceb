// The engine's account of containers, in the core's terms. Their environment and logs are never read into it.
import { z } from 'zod';
import { repositoryOf } from '../../core/facts/containers.js';
import type { Container } from '../../core/observations.js';
import { normalPath } from '../../core/paths.js';

export const SERVICE_LABEL = 'com.docker.compose.service';
const DEFAULT_HEALTH_INTERVAL_MS = 30_000;
/** The containers of one deploy are created within this time of each other. */
const SAME_DEPLOY_MS = 30_000;
/** SIGKILL and SIGTERM: what `docker stop` ends a container with. */
const STOP_CODES = [137, 143];

const time = z.string().transform(Date.parse).pipe(z.number());
export const labels = z.record(z.string(), z.string()).nullish();

export const detailsShape = z.object({
  Id: z.string(),
  Name: z.string(),
  Created: time,
  RestartCount: z.number(),
  State: z.object({
    Status: z.string(),
    OOMKilled: z.boolean(),
    ExitCode: z.number(),
    Error: z.string().nullish(),
    StartedAt: time,
    FinishedAt: time.optional(),
    Health: z.object({ Status: z.string() }).nullish(),
  }),
  Config: z.object({
    Image: z.string(),
    Labels: labels,
    Healthcheck: z.object({ Test: z.array(z.string()).nullish(), Interval: z.number().optional() }).nullish(),
  }),
});

export type Details = z.output<typeof detailsShape>;

const isStopped = ({ State }: Details): boolean => ['exited', 'dead', 'created', 'removing'].includes(State.Status);
const serviceOf = ({ Config }: Details): string | undefined => Config.Labels?.[SERVICE_LABEL];

function stateOf({ State: { Status, Health, ExitCode } }: Details): Container['state'] {
  if (Status === 'running') {
    if (!Health || Health.Status === 'none') return 'running';
    return Health.Status === 'healthy' || Health.Status === 'starting' ? Health.Status : 'unhealthy';
  }
  if (Status === 'created') return ExitCode === 0 ? 'starting' : 'exited';
  if (Status === 'exited' || Status === 'dead') return 'exited';
  return Status === 'restarting' ? 'restarting' : Status === 'removing' ? 'leaving' : 'unhealthy';
}

function healthChecksOf({ Config: { Healthcheck } }: Details): Container['healthChecks'] {
  if (!Healthcheck?.Test?.length || Healthcheck.Test[0] === 'NONE') return [];
  const url = /(?:https?:\/\/[^\s/'"]+|(?:localhost|127\.0\.0\.1):[^\s/'"]+)(\/[^\s'"]*)?/.exec(
    Healthcheck.Test.join(' '),
  );
  return [
    {
      path: url ? normalPath(url[1] ?? '/') : null,
      everyMs: (Healthcheck.Interval ?? 0) / 1e6 || DEFAULT_HEALTH_INTERVAL_MS,
    },
  ];
}

/** A stopped container that an earlier deploy left behind, rather than one of this deploy that died. */
function isLeftover(one: Details, running: Details[]): boolean {
  const { Image } = one.Config;
  const successor = running.some(
    ({ Config }) => Config.Image !== Image && repositoryOf(Config.Image) === repositoryOf(Image),
  );
  if (successor && running.every((other) => other.Created >= one.Created || other.Config.Image === Image)) return true;
  const deployedAt = Math.max(...running.map(({ Created }) => Created));
  const { FinishedAt = 0, ExitCode, OOMKilled } = one.State;
  return (
    one.Created < deployedAt - SAME_DEPLOY_MS &&
    (FinishedAt < deployedAt || (STOP_CODES.includes(ExitCode) && !OOMKilled))
  );
}

/** With `image`, a container that lacks it is another release, unless it is another Compose service, such as a database. */
export function containersOf(all: Details[], image: string | undefined): Container[] {
  const wanted = all.filter(({ Config }) => image === undefined || Config.Image.includes(image));
  const isCompanion = (one: Details): boolean =>
    serviceOf(one) !== undefined &&
    wanted.length > 0 &&
    wanted.every(
      (other) =>
        serviceOf(other) !== serviceOf(one) && repositoryOf(other.Config.Image) !== repositoryOf(one.Config.Image),
    );
  const running = all.filter((one) => !isStopped(one));
  return all.map((one) => {
    const { State } = one;
    const ours = wanted.includes(one) || isCompanion(one);
    const ended = State.Status !== 'running' && (State.Status !== 'created' || State.ExitCode !== 0);
    return {
      id: one.Id.slice(0, 12),
      name: one.Name.replace(/^\//, ''),
      image: one.Config.Image,
      belongs: isStopped(one) && (!ours || isLeftover(one, running)) ? 'leftover' : ours ? 'release' : 'other',
      state: stateOf(one),
      createdAt: one.Created,
      startedAt: State.StartedAt > 0 ? State.StartedAt : null,
      restarts: one.RestartCount,
      exit: ended || State.OOMKilled ? { code: State.ExitCode, oomKilled: State.OOMKilled } : undefined,
      detail: State.Error || (State.Status === 'paused' ? 'paused' : undefined),
      healthChecks: healthChecksOf(one),
    };
  });
}
