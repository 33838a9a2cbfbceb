// A stored run in each format. The heavier renderers are loaded only when they are asked for.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { ProofDocument } from '../core/document.js';
import { ATTESTATION } from '../store/layout.js';
import { readObservations } from '../store/observation-log.js';
import { observationsBeside, readJson } from '../store/stored-run.js';
import type { PageRun } from './html/page.js';
import { renderMarkdown } from './markdown.js';
import { safeJson } from './plain.js';
import { paintFor } from './style.js';
import { renderText } from './text.js';
import { timelineOf } from './timeline.js';

export interface Stored {
  document: ProofDocument;
  file: string;
  /** Set if the run could not be stored whole. */
  storageProblem?: string;
}

const documentsOf = (runs: Stored[]): ProofDocument[] => runs.map(({ document }) => document);

async function html(runs: Stored[]): Promise<string> {
  const pages: PageRun[] = [];
  // One at a time, so that only one run's observations are in memory.
  for (const { document, file, storageProblem } of runs) {
    const observations = observationsBeside(file);
    pages.push({
      document,
      timeline:
        !storageProblem && existsSync(observations) ? timelineOf(await readObservations(observations)) : undefined,
    });
  }
  return (await import('./html/page.js')).renderHtml(pages);
}

async function markdown({ document, file }: Stored): Promise<string> {
  const attestation = join(dirname(file), ATTESTATION);
  return renderMarkdown(document, existsSync(attestation) ? await readJson(attestation) : undefined);
}

export const FORMATS = {
  text: async (runs: Stored[]): Promise<string> =>
    documentsOf(runs)
      .map((one) => renderText(one, paintFor(process.stdout)))
      .join('\n'),
  json: async (runs: Stored[]): Promise<string> =>
    documentsOf(runs)
      .map((one) => `${safeJson(one, process.stdout.isTTY ? 2 : undefined)}\n`)
      .join(''),
  markdown: async (runs: Stored[]): Promise<string> => (await Promise.all(runs.map(markdown))).join('\n'),
  junit: async (runs: Stored[]): Promise<string> => (await import('./junit.js')).renderJunit(documentsOf(runs)),
  metrics: async (runs: Stored[]): Promise<string> => (await import('./metrics.js')).renderMetrics(documentsOf(runs)),
  html,
};
