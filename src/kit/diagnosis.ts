import { Gap } from './source.js';

/** One line of what `doctor` found. Only `FAIL` means that a source cannot be read. */
export interface Diagnosis {
  level: 'ok' | 'warn' | 'FAIL';
  topic: string;
  text: string;
  next?: string;
  /** On a warning: a run is expected not to verify while this stays as it is. */
  risk?: true;
}

export function risk(topic: string, text: string, next?: string): Diagnosis {
  return { level: 'warn', risk: true, topic, text, next };
}

export const failure = (
  topic: string,
  name: string,
  { detail, next }: { detail: string; next?: string },
): Diagnosis => ({ level: 'FAIL', topic, text: `${name}: ${detail}`, next });

/** The lines of `examine`, or the one that says why it could not look. */
export async function orFailure(
  topic: string,
  name: string,
  examine: () => Promise<Diagnosis[]>,
): Promise<Diagnosis[]> {
  try {
    return await examine();
  } catch (error) {
    if (error instanceof Gap) return [failure(topic, name, error.report)];
    throw error;
  }
}

/** Requests and errors of the release that is running now. */
export interface Load {
  perMinute?: number;
  requests: number;
  errors: number;
}
