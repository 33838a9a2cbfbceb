import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** How an agent can run prodproof. npm and npx put a project's own programs on the PATH only for their children. */
export function launcher(): string[] {
  const folders = (process.env.PATH ?? '').split(delimiter).filter((folder) => !folder.includes('node_modules'));
  return folders.some((folder) => existsSync(join(folder, 'prodproof')))
    ? ['prodproof']
    : ['node', fileURLToPath(new URL('../../cli/main.js', import.meta.url))];
}
