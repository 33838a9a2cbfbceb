export const isProdName = (name: string): boolean => /^(prod|production)$/i.test(name.trim());

/** One spelling for names that mean the same environment. */
export const canonicalEnv = (name: string): string =>
  isProdName(name)
    ? 'prod'
    : name
        .trim()
        .toLowerCase()
        .replace(/^stag(e|ing)$/, 'staging');
