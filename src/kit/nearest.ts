import { distance } from 'fastest-levenshtein';

/** The candidate that `word` is most likely a slip for, if any is within `most` edits. */
export function nearest(
  word: string,
  candidates: Iterable<string>,
  most = Math.max(2, word.length / 3),
): string | undefined {
  let best: { candidate: string; edits: number } | undefined;
  for (const candidate of candidates) {
    const edits = distance(word.toLowerCase(), candidate.toLowerCase());
    if (edits <= most && edits < (best?.edits ?? Infinity)) best = { candidate, edits };
  }
  return best?.candidate;
}
