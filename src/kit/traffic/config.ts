import { z } from 'zod';
import { text } from '../values.js';

/** `false` says that the source has no such label, or that the one of the usual name means something else. */
export const labelName = z
  .union([z.literal(false), text.transform((name) => (/^false$/i.test(name) ? (false as const) : name))])
  .optional();

export const labelsSchema = z
  .strictObject({ status: labelName, path: labelName, release: labelName })
  .describe("The source's names for these labels or fields, where they are not the usual ones.");

export type LabelNames = z.output<typeof labelsSchema>;
