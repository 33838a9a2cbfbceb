// What a config picks up when it is copied from a web page or a chat. YAML's own messages do not name these.
import { type Document, visit } from 'yaml';

export interface Slip {
  offset: number;
  message: string;
}

/** They look like a space, or like nothing, and YAML takes them for letters. */
const ODD_SPACE = '[\\u00a0\\u2000-\\u200b\\u202f\\u2060\\u3000]';
const ANY_ODD_SPACE = new RegExp(ODD_SPACE);
const IN_LAYOUT = new RegExp(`(?<=^[ \\t-]{0,80}(?:"?[\\w./-]{1,80}"?:? ?)?)${ODD_SPACE}`, 'm');
/** An unquoted value that has swallowed a key, a list item or a comment. */
const IN_VALUE = new RegExp(`(?<=^-|^[\\w./-]{1,80}:)${ODD_SPACE}|${ODD_SPACE}(?=#|- )`);
const CODE_FENCE = /(?<=^ {0,8})(?:```|~~~)/m;

function oddSpaceAt(source: string, offset: number): Slip {
  const code = source.charCodeAt(offset).toString(16).toUpperCase().padStart(4, '0');
  const name = ['00A0', '2007', '202F'].includes(code) ? 'a non-breaking space' : 'an unusual or invisible space';
  return {
    offset,
    message: `this is ${name} (U+${code}), which YAML reads as a letter. Replace each one with a normal space`,
  };
}

/** The likely cause, in a file that is no valid config. */
export function slipInText(source: string): Slip | undefined {
  const fence = source.search(CODE_FENCE);
  if (fence >= 0)
    return { offset: fence, message: 'this is a Markdown code fence. Remove the fences, and any text outside them' };
  const space = source.search(IN_LAYOUT);
  return space >= 0 ? oddSpaceAt(source, space) : undefined;
}

/** A slip that leaves the YAML valid, and changes what it means. Comments and quoted text may hold any character. */
export function slipInValues(source: string, document: Document): Slip | undefined {
  let slip: Slip | undefined;
  visit(document, {
    Scalar(role, { type, range }) {
      if (type !== 'PLAIN' || !range) return undefined;
      const index = source.slice(range[0], range[1]).search(role === 'key' ? ANY_ODD_SPACE : IN_VALUE);
      if (index < 0) return undefined;
      slip = oddSpaceAt(source, range[0] + index);
      return visit.BREAK;
    },
  });
  return slip;
}
