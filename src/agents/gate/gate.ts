// Does this record carry this claim? The gate only reads.
import { UsageError } from '../../kit/usage-error.js';
import { placeLines, questionLine, resultLine, subjectLines, syntheticLines, timeLine } from './content-lines.js';
import { type Demands, type GateLine, line } from './demands.js';
import type { GateRecord } from './record.js';
import { storedLines } from './stored-lines.js';

export interface Ruling {
  accepted: boolean;
  lines: GateLine[];
  record?: GateRecord;
}

export const rulingOf = (lines: GateLine[], record?: GateRecord): Ruling => ({
  accepted: lines.every(({ mark }) => mark !== 'FAIL'),
  lines,
  record,
});

/** A record that is missing or cannot be read is a refusal, never an error. */
export async function gate(finding: Promise<GateRecord>, demands: Demands): Promise<Ruling> {
  let record: GateRecord;
  try {
    record = await finding;
  } catch (error) {
    if (error instanceof UsageError) return rulingOf([line('record', false, error.message)]);
    throw error;
  }
  const lines = [
    line(
      'record',
      true,
      `${record.origin} is a ${record.own ? `prodproof record of ${record.own.release}` : 'minimal record'}`,
    ),
    timeLine(record, demands),
    resultLine(record),
    ...placeLines(record, demands),
    ...subjectLines(record, demands),
    ...syntheticLines(record, demands),
    ...(await storedLines(record, demands)),
    questionLine(record),
  ];
  return rulingOf(lines, record);
}
