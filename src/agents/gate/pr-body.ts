// Finds the record in a pull request's text: a fenced block that a reviewer can see.
import { isTree, jsonOf, type Tree } from '../../kit/json.js';
import { UsageError } from '../../kit/usage-error.js';
import { bundleShape } from '../../store/attestation.js';
import type { Candidate } from './record.js';

const QUOTES = /^[ \t>]*/;
const FENCE = /^(?:[-*+] +|\d+[.)] +)?(`{3,}(?![^`]*`)|~{3,})/;

/** One pass over the lines. A full Markdown lexer takes minutes on some bodies well within the size limit. */
function fencedBlocks(body: string): string[] {
  const blocks: string[][] = [];
  let fence = '';
  let inComment = false;
  for (const raw of body.split(/\r\n?|\n/)) {
    const line = raw.replace(QUOTES, '').trimEnd();
    if (fence) {
      if (line.startsWith(fence) && /^(`+|~+)$/.test(line)) fence = '';
      else blocks.at(-1)?.push(line);
    } else if (inComment || line.includes('<!--')) {
      const [opened, closed] = [line.lastIndexOf('<!--'), line.lastIndexOf('-->')];
      if (opened !== closed) inComment = opened > closed && line[opened - 1] !== '`';
    } else {
      fence = FENCE.exec(line)?.[1] ?? '';
      if (fence) blocks.push([]);
    }
  }
  return blocks.map((lines) => lines.join('\n').trim()).filter((block) => block.startsWith('{'));
}

/** `text` is the body, or a GitHub event that holds it. */
function bodyOf(text: string): string {
  const event = jsonOf(text);
  const holder = isTree(event) ? (event.pull_request ?? event.issue) : undefined;
  return isTree(holder) ? String(holder.body ?? '') : text;
}

/** Of each service's records the newest counts. One that is no pass comes first, so that another cannot cover for it. */
function choose(records: Tree[], wanted: { release?: string; service?: string }): Tree | undefined {
  let narrowed = records;
  for (const key of ['service', 'release'] as const) {
    const matching = narrowed.filter((record) => record[key] === wanted[key]);
    if (wanted[key] !== undefined && matching.length > 0) narrowed = matching;
  }
  const timeOf = (record: Tree): number => Date.parse(String(record.ran_at)) || 0;
  const oldestFirst = narrowed.toSorted((a, b) => timeOf(a) - timeOf(b));
  const newest = [...new Map(oldestFirst.map((record) => [`${record.service} ${record.env}`, record])).values()];
  return newest.find(({ result }) => String(result).toLowerCase() !== 'pass') ?? oldestFirst.at(-1);
}

export function recordInBody(
  text: string,
  origin: string,
  wanted: { release?: string; service?: string } = {},
): Candidate {
  const blocks = fencedBlocks(bodyOf(text));
  const records = blocks.filter((block) => /"(ran_at|claim)"\s*:|"prodproof\/\d+"/.test(block)).map(jsonOf);
  if (records.length === 0) {
    throw new UsageError(
      `${origin} has no fenced JSON block with a record. \`prodproof show --format markdown\` prints one`,
    );
  }
  // The damaged one could be the newer, failed run.
  if (!records.every(isTree)) throw new UsageError(`a record in ${origin} is truncated, or not valid JSON`);
  const bundles = blocks.filter((block) => block.includes('"dsseEnvelope"')).map(jsonOf);
  return {
    origin,
    data: choose(records, wanted),
    bundles: bundles.filter((data) => bundleShape.safeParse(data).success),
  };
}
