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

/** The candidates, with those first whose words are most like a word of `text`. */
export function byNearness(text: string, candidates: Iterable<string>): string[] {
  const wordsOf = (phrase: string): string[] => phrase.toLowerCase().match(/[\w.-]+(?![\w.:-])/g) ?? [];
  const wanted = wordsOf(text);
  const likeness = (word: string): number =>
    Math.max(0, ...wanted.map((one) => 1 - distance(one, word) / Math.max(one.length, word.length)));
  const scored = [...candidates].map((candidate) => {
    const words = wordsOf(candidate);
    return { candidate, score: words.reduce((sum, word) => sum + likeness(word), 0) / (words.length || 1) };
  });
  return scored.sort((a, b) => b.score - a.score).map(({ candidate }) => candidate);
}
