import { quote } from '../core/words.js';

/** The `verify` command with these flags, in their order. A flag with no value is left out, and a list repeats it. */
export function verifyCommandLine(flags: Record<string, string | string[] | boolean | null | undefined>): string {
  const words = Object.entries(flags).flatMap(([name, value]) =>
    typeof value === 'boolean' ? (value ? `--${name}` : []) : [value ?? []].flat().flatMap((one) => [`--${name}`, one]),
  );
  return ['prodproof', 'verify', ...words].map(quote).join(' ');
}
