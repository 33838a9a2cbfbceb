// The name of kubectl's current context. The hook must start fast, so it reads that one line without a YAML parser.
import { readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { MB } from '../../kit/text-input.js';

const CURRENT_CONTEXT = /^(?:current-context|\s*"current-context"): *["']?([^\s"',]+)/m;

function contextIn(file: string): string | undefined {
  try {
    const found = statSync(file);
    return found.isFile() && found.size <= MB ? CURRENT_CONTEXT.exec(readFileSync(file, 'utf8'))?.[1] : undefined;
  } catch {
    return undefined;
  }
}

/** Empty if none can be read. As in kubectl, the first file that sets one decides. */
export const currentKubeContext = (files = process.env.KUBECONFIG || join(homedir(), '.kube', 'config')): string =>
  files.split(delimiter).map(contextIn).find(Boolean) ?? '';
