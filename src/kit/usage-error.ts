/** A wrong flag, config or folder, found before any polling. The CLI exits 2 on it. */
export class UsageError extends Error {
  override name = 'UsageError';
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** The `code` of a system error, such as ENOENT. */
export const codeOf = (error: unknown): string => String((error as { code?: unknown } | null)?.code ?? '');

export const isDiskFull = (error: unknown): boolean => ['ENOSPC', 'EDQUOT', 'EFBIG'].includes(codeOf(error));
