const LONG_TEXT = ' '.repeat(1024);

/**
 * V8 first compiles a pattern to bytecode, which for patterns of this size takes five times as long as native code does.
 * It skips that step if the first text is a long one.
 */
export function anyOf(parts: string[], flags = 'i'): RegExp {
  const pattern = new RegExp(parts.join('|'), flags);
  pattern.test(LONG_TEXT);
  return pattern;
}
