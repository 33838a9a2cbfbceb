/** Whether `text` fits `pattern`, in which `*` stands for any run of characters. No regex, so no backtracking. */
export function fitsGlob(pattern: string, text: string): boolean {
  if (!pattern.includes('*')) return pattern === text;
  const [head = '', ...middle] = pattern.split('*');
  const tail = middle.pop() ?? '';
  if (!text.startsWith(head)) return false;
  let position = head.length;
  for (const part of middle) {
    const found = text.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return text.length - position >= tail.length && text.endsWith(tail);
}

export const escapeRegExp = (text: string): string => text.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&');
