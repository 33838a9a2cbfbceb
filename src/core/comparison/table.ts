// The table of before and after, as a document holds it in the evidence of `errors`.
import { z } from 'zod';
import type { ProofDocument } from '../document.js';

/** A figure that the source cannot show is null. */
const figures = z.object({
  requests: z.number(),
  errors: z.number(),
  client_errors: z.number().nullable(),
  p95_ms: z.number().nullable(),
});

/** A null route is the whole service. */
const row = z.object({ route: z.string().nullable(), before: figures.nullable(), after: figures.nullable() });

const span = { from: z.string(), until: z.string() };

const beforeAndAfter = z.object({
  /** Whether the verdict rests on it. Otherwise it is only shown. */
  compare: z.boolean().optional(),
  baseline: z
    .object({
      origin: z.string(),
      source: z.string(),
      releases: z.array(z.string()),
      ...span,
      burst: z.number(),
      weak: z.string().optional(),
      series: z.array(z.object({ ...span, requests: z.number(), errors: z.number() })),
    })
    .nullable(),
  /** The whole service, and then the routes that matter, worst first. */
  rows: z.array(row),
});

export type Figures = z.infer<typeof figures>;
export type TableRow = z.infer<typeof row>;
export type BeforeAndAfter = z.infer<typeof beforeAndAfter>;

/** Undefined for a document that has none, as an older one does not. */
export const beforeAndAfterIn = ({ criteria }: ProofDocument): BeforeAndAfter | undefined =>
  beforeAndAfter.safeParse(criteria.find(({ id }) => id === 'errors')?.evidence.comparison).data;
