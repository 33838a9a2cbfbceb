// Swarm never restarts a container. It leaves the stopped one behind, and starts a new task in its slot.
import type { Container } from '../../core/observations.js';
import type { Details } from './containers.js';

export const SWARM_SERVICE_LABEL = 'com.docker.swarm.service.name';
const SIGKILL_EXIT = 137;
const DEFAULT_HEALTH_RETRIES = 3;

const serviceOf = ({ Config }: Details): string | undefined => Config.Labels?.[SWARM_SERVICE_LABEL];
/** A task is named SERVICE.SLOT.ID. */
const slotOf = ({ Name }: Details): string => Name.replace(/\.[^.]*$/, '');

/** Whether another task has taken the place of this stopped one. */
export const isReplacedTask = (one: Details, all: Details[]): boolean =>
  serviceOf(one) !== undefined &&
  all.some(
    (other) =>
      serviceOf(other) === serviceOf(one) &&
      other.Created > one.Created &&
      (slotOf(other) === slotOf(one) || other.Created >= (one.State.FinishedAt ?? Infinity)),
  );

/** The state of a task that Swarm itself ended: for failing its health check, or to update, move or scale in. */
export function stateOfEndedTask(one: Details): Container['state'] | undefined {
  const { State, Config } = one;
  if (serviceOf(one) === undefined || State.Status !== 'exited' || State.OOMKilled) return undefined;
  const retries = Config.Healthcheck?.Retries || DEFAULT_HEALTH_RETRIES;
  if ((State.Health?.FailingStreak ?? 0) >= retries) return 'restarting';
  return State.ExitCode === SIGKILL_EXIT ? 'leaving' : undefined;
}
