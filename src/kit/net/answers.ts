// Turns an API's answer into data, or into the gap that it is.

import type { z } from 'zod';
import { jsonOf } from '../json.js';
import { Gap } from '../source.js';
import type { Answer } from './request.js';

/** Long enough that a secret is still whole when it is hidden; the stored text is cut shorter after that. */
const EXCERPT_CHARS = 4000;

export const excerpt = (text: string): string => text.slice(0, EXCERPT_CHARS).replace(/\s+/g, ' ').trim();

export function shaped<Shape extends z.ZodType>(data: unknown, shape: Shape): z.output<Shape> {
  const { data: value, error } = shape.safeParse(data);
  if (!error) return value;
  const [issue] = error.issues;
  throw new Gap('unreadable', `the answer is not as expected at "${issue?.path.join('.')}": ${issue?.message}`);
}

export function parseJson<Shape extends z.ZodType>({ text }: Answer, shape: Shape): z.output<Shape> {
  const data = jsonOf(text);
  if (data !== undefined) return shaped(data, shape);
  const what = text.trim() === '' ? 'is empty' : /^\s*</.test(text) ? 'is a web page, not JSON' : 'is not valid JSON';
  throw new Gap('unreadable', `the answer ${what}`, {
    next: "Check that the URL is the API's, and that no proxy or login page is in the way.",
  });
}

/** When a server that answered 429 or 503 wants to be asked again. */
export function retryAtOf({ header }: Answer): number | undefined {
  const value = header('retry-after') ?? '';
  const at = /^[\d.]+$/.test(value) ? Date.now() + Number(value) * 1000 : Date.parse(value);
  return Number.isNaN(at) ? undefined : at;
}

/** The gap that a status other than 200 is. `credentials` names what a person would have to set. */
export function refusal(answer: Answer, credentials: string, message = excerpt(answer.text)): Gap {
  const { status } = answer;
  const detail = `HTTP ${status}${message && !message.startsWith('<') ? `: ${message}` : ''}`;
  if (status === 401 || status === 403) {
    return new Gap('denied', detail, {
      next: `Set ${credentials}, and run again.`,
      question: `Access was refused with HTTP ${status}. Can you provide ${credentials}?`,
    });
  }
  if (status >= 500 || [407, 408, 429].includes(status))
    return new Gap('unreachable', detail, { retryAt: retryAtOf(answer) });
  return new Gap('unreadable', detail, { next: 'Check the URL, and that no proxy or login page is in the way.' });
}
