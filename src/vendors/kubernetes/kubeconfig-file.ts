// One kubeconfig file: its shape, and its paths made absolute.
import { dirname, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import { z } from 'zod';
import { MB, readText } from '../../kit/text-input.js';
import { messageOf, UsageError } from '../../kit/usage-error.js';

const FILE_LIMIT_BYTES = 64 * MB;

/** Tools write a setting that is not set as null or "". */
const unlessEmpty = <Shape extends z.ZodType>(shape: Shape) =>
  z.preprocess((value) => (value === null || value === '' ? undefined : value), shape.optional());
const text = unlessEmpty(z.string());
const listOf = <Shape extends z.ZodType>(item: Shape) => z.preprocess((value) => value ?? [], z.array(item));
const base64 = unlessEmpty(z.string().transform((data) => Buffer.from(data, 'base64').toString()));
const pathFrom = (folder: string) => unlessEmpty(z.string().transform((path) => resolve(folder, path)));

const clusterShape = (folder: string) =>
  z.object({
    server: z.string().min(1),
    'certificate-authority': pathFrom(folder),
    'certificate-authority-data': base64,
    'insecure-skip-tls-verify': unlessEmpty(z.boolean()),
    'tls-server-name': text,
    'proxy-url': text,
    extensions: listOf(z.object({ name: z.string(), extension: z.unknown() })),
  });

const execShape = (folder: string) =>
  z.object({
    // A bare name is looked up in PATH.
    command: z
      .string()
      .min(1)
      .transform((command) => (/[/\\]/.test(command) ? resolve(folder, command) : command)),
    args: listOf(z.coerce.string()),
    env: listOf(z.object({ name: z.string(), value: z.coerce.string() })),
    apiVersion: text,
    installHint: text,
    provideClusterInfo: unlessEmpty(z.boolean()),
  });

const userShape = (folder: string) =>
  z.object({
    token: text,
    tokenFile: pathFrom(folder),
    /** As the JavaScript client spells tokenFile. */
    'token-file': pathFrom(folder),
    username: text,
    password: text,
    'client-certificate': pathFrom(folder),
    'client-certificate-data': base64,
    'client-key': pathFrom(folder),
    'client-key-data': base64,
    exec: unlessEmpty(execShape(folder)),
    'auth-provider': unlessEmpty(
      z.object({ name: z.string(), config: unlessEmpty(z.object({ 'id-token': text, 'access-token': text })) }),
    ),
    as: text,
    'as-uid': text,
    'as-groups': unlessEmpty(z.array(z.string())),
    'as-user-extra': unlessEmpty(z.record(z.string(), z.array(z.string()))),
  });

const contextShape = () =>
  z.object({
    cluster: z.coerce.string(),
    user: unlessEmpty(z.coerce.string()),
    namespace: unlessEmpty(z.coerce.string()),
  });

const ENTRY_SHAPES = { cluster: clusterShape, user: userShape, context: contextShape };

type Kind = keyof typeof ENTRY_SHAPES;
type Entry<Of extends Kind> = z.output<ReturnType<(typeof ENTRY_SHAPES)[Of]>>;
export type Cluster = Entry<'cluster'>;
export type User = Entry<'user'>;
export type ExecPlugin = NonNullable<User['exec']>;

/** An entry is checked only when it is used, so that a broken one of another cluster does no harm. */
const entries = listOf(z.looseObject({ name: z.coerce.string().default('') }));
const fileShape = z.object({
  'current-context': unlessEmpty(z.coerce.string()),
  clusters: entries,
  users: entries,
  contexts: entries,
});

export type KubeconfigFile = z.output<typeof fileShape> & { path: string };

function checked<Value>(shape: z.ZodType<Value>, data: unknown, what: string): Value {
  const result = shape.safeParse(data ?? {});
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new UsageError(`cannot read ${what}: ${issue?.path.join('.') || 'it'} is wrong (${issue?.message})`);
}

export async function readKubeconfigFile(path: string): Promise<KubeconfigFile> {
  const what = `the kubeconfig ${path}`;
  const document = parseDocument(await readText(path, FILE_LIMIT_BYTES), { merge: true, uniqueKeys: false });
  const [error] = document.errors;
  // The parser's own message quotes the file, and with it its tokens.
  if (error) throw new UsageError(`cannot read ${what}: line ${error.linePos?.[0].line} is not valid YAML`);
  let data: unknown;
  try {
    data = document.toJS();
  } catch (thrown) {
    throw new UsageError(`cannot read ${what}: ${messageOf(thrown)}`);
  }
  return { ...checked(fileShape, data, what), path };
}

/** The first file that defines a name wins, with all of its entry. */
export function findEntry<Of extends Kind>(files: KubeconfigFile[], kind: Of, name: string): Entry<Of> | undefined {
  for (const file of files) {
    const found = file[`${kind}s`].find((entry) => entry.name === name);
    if (!found) continue;
    const shape = ENTRY_SHAPES[kind](dirname(file.path)) as unknown as z.ZodType<Entry<Of>>;
    return checked(shape, found[kind], `the ${kind} "${name}" of the kubeconfig ${file.path}`);
  }
  return undefined;
}
