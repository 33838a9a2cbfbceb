// Whether what is deployed names a commit. A record's commit is otherwise only that of the checkout in which it was made.
import type { Criterion, ProofDocument } from './document.js';

type Witness = NonNullable<ProofDocument['commit_named_by']>[number];
type Judged = Pick<Criterion, 'id' | 'evidence'> & { status: string };

const namesCommit = (text: unknown, commit: string): boolean =>
  (
    String(text)
      .toLowerCase()
      .match(/[0-9a-f]{7,64}/g) ?? []
  ).some((sha) => commit.startsWith(sha) || sha.startsWith(commit));

export function witnessesOf(commit: string, release: string, criteria: Judged[]): Witness[] {
  const passed = (id: string): Judged | undefined => criteria.find((one) => one.id === id && one.status === 'pass');
  const listed = (id: string, list: string, key: string): unknown[] =>
    [passed(id)?.evidence[list]].flat().map((item) => Object(item)[key]);
  const texts: Record<Witness, unknown[]> = {
    release: passed('release') ? [release] : [],
    probe: listed('url', 'probes', 'release'),
    image: listed('containers', 'containers', 'image'),
  };
  return (Object.keys(texts) as Witness[]).filter((witness) =>
    texts[witness].some((text) => namesCommit(text, commit.toLowerCase())),
  );
}
