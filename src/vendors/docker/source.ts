import { z } from 'zod';
import { escapeRegExp } from '../../core/glob.js';
import { quote } from '../../core/words.js';
import { isImage, mayBeImage } from '../../kit/images.js';
import { jsonOf } from '../../kit/json.js';
import { parseJson, refusal } from '../../kit/net/answers.js';
import { type Answer, exchange, NoAnswer } from '../../kit/net/request.js';
import { Gap, type Setup, type Source } from '../../kit/source.js';
import { MB } from '../../kit/text-input.js';
import type { DockerConfig } from './config.js';
import { containersOf, type Details, detailsShape, labels, SERVICE_LABEL, SWARM_SERVICE_LABEL } from './containers.js';
import { connect, endpointOf } from './endpoint.js';

const ANSWER_LIMIT_BYTES = 16 * MB;
const PROJECT_LABEL = 'com.docker.compose.project';
const CREDENTIALS = 'access to the Docker engine (the docker group, or client certificates)';

const listShape = z.array(z.object({ Id: z.string(), Names: z.array(z.string()), Labels: labels }));
const imageShape = z.object({ RepoTags: z.array(z.string()).nullish(), RepoDigests: z.array(z.string()).nullish() });
type Listed = z.output<typeof listShape>;

/** The engine matches any part of a name, so `shop` would take in `workshop` and `shop-db`. */
function named(all: Listed, name: string): Listed {
  const exact = all.filter(({ Names }) =>
    Names.some((one) => one === `/${name}` || one.replace(/[-_]\d+$/, '') === `/${name}`),
  );
  return exact.length > 0
    ? exact
    : all.filter(({ Labels }) => [Labels?.[SERVICE_LABEL], Labels?.[SWARM_SERVICE_LABEL]].includes(name));
}

/** The config that would select this container. */
function selectorFor({ Names, Labels }: Listed[number]): string {
  const project = Labels?.[PROJECT_LABEL];
  if (project) return `{ compose: ${project}, service: ${Labels?.[SERVICE_LABEL]} }`;
  return `{ name: ${Labels?.[SWARM_SERVICE_LABEL] ?? Names[0]?.replace(/^\//, '')} }`;
}

export function dockerSource(config: DockerConfig, image: string | undefined, id: string, setup: Setup): Source {
  const { shared, env } = setup;
  const endpoint = endpointOf(env, config.context);
  const engine = `docker ${JSON.stringify(endpoint)}`;
  const { origin, dispatcher } = shared.one(
    engine,
    () => connect(endpoint, env),
    (open) => open.dispatcher.destroy(),
  );
  const name = config.name?.replace(/^\//, '');
  const label = [
    ...(config.label ?? []),
    ...(config.compose ? [`${PROJECT_LABEL}=${config.compose}`] : []),
    ...(config.service ? [`${SERVICE_LABEL}=${config.service}`] : []),
  ];
  const filters = { ...(label.length > 0 && { label }), ...(name && { name: [escapeRegExp(name)] }) };

  async function get(path: string): Promise<Answer> {
    try {
      const url = new URL(path, origin);
      return await exchange({
        url,
        dispatcher,
        signal: shared.signal,
        timeoutMs: setup.requestTimeoutMs,
        limitBytes: ANSWER_LIMIT_BYTES,
      });
    } catch (error) {
      if (!(error instanceof NoAnswer)) throw error;
      if (error.code !== 'EACCES')
        throw new Gap('unreachable', error.message, {
          next: error.report.next ?? `Check that a Docker engine answers at ${endpoint.host}, or set DOCKER_HOST.`,
        });
      throw new Gap('denied', error.message, {
        next: `Give this user ${CREDENTIALS}.`,
        question: `Can this user be given ${CREDENTIALS}?`,
      });
    }
  }

  async function inspect(containerId: string): Promise<Details[]> {
    const answer = await get(`/containers/${encodeURIComponent(containerId)}/json`);
    // It was removed between the two calls.
    if (answer.status === 404) return [];
    if (answer.status !== 200) throw refusal(answer, CREDENTIALS);
    return [parseJson(answer, detailsShape)];
  }

  async function list(all: boolean, by: object): Promise<Listed> {
    const answer = await get(
      `/containers/json?${new URLSearchParams({ all: String(all), filters: JSON.stringify(by) })}`,
    );
    if (answer.status !== 200) throw refusal(answer, CREDENTIALS);
    return parseJson(answer, listShape).filter(({ Labels }) => Labels?.['com.docker.compose.oneoff'] !== 'True');
  }

  async function readAll(): Promise<Details[]> {
    const listed = await list(true, filters);
    return (await Promise.all((name ? named(listed, name) : listed).map(({ Id }) => inspect(Id)))).flat();
  }

  /** The tags and digests of the images that cannot be told from `image` without them. A socket proxy may refuse these. */
  async function otherNamesOf(all: Details[]): Promise<Map<string | undefined, string[]>> {
    const unclear = all.filter(
      ({ Config }) => image && !isImage(image, [Config.Image]) && mayBeImage(image, Config.Image, []),
    );
    const names = new Map<string | undefined, string[]>();
    for (const imageId of new Set(unclear.flatMap(({ Image }) => Image ?? []))) {
      const found = imageShape.safeParse(jsonOf((await get(`/images/${encodeURIComponent(imageId)}/json`)).text)).data;
      names.set(imageId, [...(found?.RepoTags ?? []), ...(found?.RepoDigests ?? [])]);
    }
    return names;
  }

  const terms = [...(name ? [`name=${name}`] : []), ...label.map((one) => `label=${one}`)];
  return {
    id,
    role: 'containers',
    name: `docker ${config.compose ? `project ${[config.compose, config.service].filter(Boolean).join('/')}` : [name, ...label].filter(Boolean).join(' ')}`,
    reproduce: [
      'docker',
      ...(config.context ? ['--context', config.context] : []),
      'ps',
      '--all',
      ...terms.flatMap((term) => ['--filter', term]),
    ]
      .map(quote)
      .join(' '),
    async read({ notBefore }) {
      const { began, value } = await shared.recent(`${engine} ${JSON.stringify(filters)}`, notBefore, readAll);
      return { kind: 'containers', containers: containersOf(value, image, await otherNamesOf(value)), began };
    },
    candidates: async () => (await list(false, {})).map(selectorFor),
  };
}
