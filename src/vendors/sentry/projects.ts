// What is looked up once for a project, and questions that are asked for many projects of a fleet at once.
import { z } from 'zod';
import { list } from '../../core/words.js';
import { nearest } from '../../kit/nearest.js';
import { Gap } from '../../kit/source.js';
import { ifAvailable, NoEventSearch, type Params, Refused, type SentryApi } from './api.js';

const MOST_LISTING_PAGES = 20;

/** A project's other fields hold secrets, and are never read. */
const projectShape = z.object({
  id: z.union([z.string(), z.number()]).transform(String),
  slug: z.string(),
  hasAccess: z.boolean().optional(),
  options: z.object({ 'filters:releases': z.string().nullish() }).nullish(),
});

const keysShape = z.array(
  z.object({
    isActive: z.boolean().default(true),
    rateLimit: z.object({ window: z.number(), count: z.number() }).nullish(),
    dsn: z.object({ public: z.url() }).optional(),
  }),
);

export type Project = z.output<typeof projectShape>;

export const projectPath = ({ config }: SentryApi, slug = config.project): string => `projects/${config.org}/${slug}/`;

async function notFound(api: SentryApi): Promise<Gap> {
  const { org, project, url } = api.config;
  const all = await ifAvailable(api.get(api.orgPath('projects'), [], z.array(z.object({ slug: z.string() }))));
  const slugs = all?.body.map(({ slug }) => slug) ?? [];
  const close = nearest(project, slugs);
  const hint = close
    ? `Is it ${close}?`
    : slugs.length > 0
      ? `Which of ${list(slugs, 8)} is it?`
      : 'What are the organization and project?';
  return new Gap('misconfigured', `${url} has no project ${org}/${project}`, {
    next: 'Correct tracker.sentry.url, org and project.',
    question: `Sentry has no project ${org}/${project}. ${hint}`,
  });
}

export const projectDetails = (api: SentryApi): Promise<Project> =>
  api.setup.shared.once(`${api.key} project`, async () => {
    const found = await ifAvailable(api.get(projectPath(api), [], projectShape), [404]);
    if (!found) throw await notFound(api);
    return found.body;
  });

/** The slugs of the organization's projects that this process verifies. */
export const slugsInUse = (api: SentryApi): Set<string> =>
  api.setup.shared.one(`${api.orgKey} slugs`, () => new Set<string>());

/** Those projects, found with one listing. It is empty for a single project, which is looked up by itself. */
export const fleetProjects = (api: SentryApi): Promise<Project[]> =>
  api.setup.shared.once(`${api.orgKey} projects`, async () => {
    const slugs = slugsInUse(api);
    if (slugs.size < 2) return [];
    const listed = await ifAvailable(
      api.firstPages(api.orgPath('projects'), [], z.array(projectShape), MOST_LISTING_PAGES),
    );
    return listed?.pages.flat().filter(({ slug, hasAccess }) => slugs.has(slug) && hasAccess !== false) ?? [];
  });

export const projectOf = async (api: SentryApi): Promise<Project> =>
  (await fleetProjects(api)).find(({ slug }) => slug === api.config.project) ?? projectDetails(api);

/** Null if the token may not read them. */
export async function keysOf(api: SentryApi): Promise<z.output<typeof keysShape> | null> {
  const { slug } = await projectOf(api);
  const found = await api.setup.shared.once(`${api.key} keys`, () =>
    ifAvailable(api.get(`${projectPath(api, slug)}keys/`, [], keysShape)),
  );
  api.setup.secrets.addFrom(found?.body);
  return found?.body ?? null;
}

export async function activeFilters(api: SentryApi): Promise<string[] | null> {
  const { slug } = await projectOf(api);
  const shape = z.array(z.object({ id: z.string(), active: z.unknown() }));
  const found = await api.setup.shared.once(`${api.key} filters`, () =>
    ifAvailable(api.get(`${projectPath(api, slug)}filters/`, [], shape)),
  );
  return found?.body.filter(({ active }) => active === true).map(({ id }) => id) ?? null;
}

interface Question<Answer> {
  name: string;
  /** How many projects one query starts with. */
  most: number;
  ask(projects: Project[]): Promise<Answer>;
  /** Whether the server may have cut the answer short, so that fewer projects should be asked about. */
  isCrowded?(answer: Answer): boolean;
}

export const projectParams = (projects: Project[]): Params => projects.map(({ id }) => ['project', id]);

/** The answer for a batch that has this service's project. One that was asked for at `notBefore` or later will do. */
export async function askInBatch<Answer>(
  api: SentryApi,
  question: Question<Answer>,
  notBefore: number,
): Promise<{ began: number; answer: Answer; project: Project; isAlone: boolean }> {
  const { shared } = api.setup;
  const [fleet, project] = [await fleetProjects(api), await projectOf(api)];
  const batch = shared.one(`${api.orgKey} batch ${question.name}`, () => ({ size: question.most }));
  for (;;) {
    const place = fleet.indexOf(project);
    const start = place - (place % batch.size);
    const projects = place < 0 ? [project] : fleet.slice(start, start + batch.size);
    const isAlone = projects.length === 1;
    const key = `${api.orgKey} ${question.name} ${projects[0]?.id} ${projects.length}`;
    try {
      const { began, value: answer } = await shared.recent(key, notBefore, () => question.ask(projects));
      if (isAlone || !question.isCrowded?.(answer)) return { began, answer, project, isAlone };
      batch.size = Math.min(batch.size, Math.ceil(projects.length / 2));
    } catch (error) {
      // Some plans search only one project at a time, and one forbidden project spoils a whole query.
      if (isAlone || !(error instanceof Refused) || error instanceof NoEventSearch) throw error;
      batch.size = 1;
    }
  }
}
