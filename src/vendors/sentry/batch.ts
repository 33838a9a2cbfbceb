// Asks one question about many projects of an organization at once, and shares the answer among their services.
import { NoEventSearch, type Params, Refused, type SentryApi } from './api.js';
import { fleetProjects, type Project, projectOf } from './project.js';

export interface Question<Answer> {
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
