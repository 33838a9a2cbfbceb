// Clauses of the query language. Names and versions go into them as values, and are never parsed.
import type { Range } from '../../core/ranges.js';

export type Query = object;

export const allOf = (...filter: Query[]): Query => ({ bool: { filter } });
export const noneOf = (...clauses: Query[]): Query => ({ bool: { must_not: clauses } });

/** A `bool` with no clause would match everything. */
export const anyOf = (...should: Query[]): Query =>
  should.length > 0 ? { bool: { should, minimum_should_match: 1 } } : { match_none: {} };

export const exists = (field: string): Query => ({ exists: { field } });

/** All these words, in one of these fields, whatever its type. */
export const hasWords = (fields: string[], query: string): Query => ({
  multi_match: { query, fields, operator: 'and', lenient: true },
});

export const during = (field: string, { from, until }: Range): Query => ({
  range: {
    [field]: { gte: Math.floor(from), ...(until < Infinity && { lt: Math.floor(until) }), format: 'epoch_millis' },
  },
});

/** One of `errors.ignoreQueries`. With OR between its words, it would ignore more than it seems to. */
export const userSearch = (query: string): Query => ({ query_string: { query, default_operator: 'AND' } });
