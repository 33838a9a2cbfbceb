// What a Compose file in the folder says about the service.
import { existsSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { z } from 'zod';
import { documentsOf, NOT_THE_APP } from '../../kit/project-files.js';
import type { Discovery } from '../../kit/vendor.js';

const COMPOSE_FILES = ['compose.yaml', 'compose.yml', 'docker-compose.yaml', 'docker-compose.yml'];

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

export async function fromCompose(folder: string, wanted: string | undefined): Promise<Discovery | undefined> {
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
    section: { compose: project, service },
    url: port && `http://localhost:${port}${path}`,
  };
}
