// What is looked up once for a project. Its other fields hold secrets, and are never read.
import { z } from 'zod';
import { list } from '../../core/words.js';
import { nearest } from '../../kit/nearest.js';
import { Gap } from '../../kit/source.js';
import { ifAvailable, type SentryApi } from './api.js';

const MOST_LISTING_PAGES = 20;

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
