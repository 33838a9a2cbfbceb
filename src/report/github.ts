// The step summary, annotations and outputs of GitHub Actions.
import { randomUUID } from 'node:crypto';
import { appendFileSync, statSync } from 'node:fs';
import { MB } from '../kit/text-input.js';
import { messageOf } from '../kit/usage-error.js';
import { plain } from './plain.js';

/** The runner drops a larger summary whole, and keeps ten annotations of each level. */
const SUMMARY_LIMIT_BYTES = MB;
const MOST_ANNOTATIONS = 10;

export interface Annotation {
  level: 'error' | 'warning' | 'notice';
  title: string;
  message: string;
}

export interface StepReport {
  /** From the fullest to the shortest. The first that fits is written. */
  summaries: string[];
  annotations: Annotation[];
  outputs: Record<string, string>;
}

export const isUnderActions = (): boolean =>
  process.env.GITHUB_ACTIONS === 'true' || Boolean(process.env.GITHUB_OUTPUT ?? process.env.GITHUB_STEP_SUMMARY);

const data = (text: string): string => plain(text).slice(0, 4000).replaceAll('%', '%25');
const property = (text: string): string => data(text).replaceAll(':', '%3A').replaceAll(',', '%2C');

function output([name, value]: [string, string]): string {
  if (!/[\r\n]/.test(value)) return `${name}=${value}\n`;
  const delimiter = randomUUID();
  return `${name}<<${delimiter}\n${value}\n${delimiter}\n`;
}

/** Annotations go to stderr, which the runner reads too, so that stdout keeps the documents alone. */
export function reportToActions({ summaries, annotations, outputs }: StepReport): void {
  const { GITHUB_STEP_SUMMARY: summaryFile, GITHUB_OUTPUT: outputFile } = process.env;
  for (const { level, title, message } of annotations.slice(0, MOST_ANNOTATIONS))
    process.stderr.write(`::${level} title=${property(title)}::${data(message)}\n`);
  try {
    if (outputFile) appendFileSync(outputFile, Object.entries(outputs).map(output).join(''));
    if (!summaryFile) return;
    const room = SUMMARY_LIMIT_BYTES - (statSync(summaryFile, { throwIfNoEntry: false })?.size ?? 0);
    appendFileSync(summaryFile, summaries.find((summary) => Buffer.byteLength(summary) <= room) ?? '');
  } catch (error) {
    process.stderr.write(`warning: ${plain(`cannot report to GitHub Actions: ${messageOf(error)}`)}\n`);
  }
}
