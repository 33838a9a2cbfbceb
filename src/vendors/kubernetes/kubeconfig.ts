// Finds the cluster as kubectl does, but never falls back to localhost:8080.

import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import { z } from 'zod';
import { list } from '../../core/words.js';
import type { Environment } from '../../kit/environment.js';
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

type KubeconfigFile = z.output<typeof fileShape> & { path: string };

function checked<Value>(shape: z.ZodType<Value>, data: unknown, what: string): Value {
  const result = shape.safeParse(data ?? {});
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new UsageError(`cannot read ${what}: ${issue?.path.join('.') || 'it'} is wrong (${issue?.message})`);
}

async function readKubeconfigFile(path: string): Promise<KubeconfigFile> {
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
function findEntry<Of extends Kind>(files: KubeconfigFile[], kind: Of, name: string): Entry<Of> | undefined {
  for (const file of files) {
    const found = file[`${kind}s`].find((entry) => entry.name === name);
    if (!found) continue;
    const shape = ENTRY_SHAPES[kind](dirname(file.path)) as unknown as z.ZodType<Entry<Of>>;
    return checked(shape, found[kind], `the ${kind} "${name}" of the kubeconfig ${file.path}`);
  }
  return undefined;
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

export interface Context {
  cluster: Cluster;
  user: User;
  namespace: string;
}

async function inCluster(env: Environment, folder: string): Promise<Context> {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = env;
  const server = `https://${host.includes(':') ? `[${host}]` : host}:${port}`;
  return {
    cluster: { server, 'certificate-authority': join(folder, 'ca.crt'), extensions: [] },
    user: { tokenFile: join(folder, 'token') },
    namespace: (await readText(join(folder, 'namespace'), MB)).trim() || 'default',
  };
}

function contextIn(files: KubeconfigFile[], wanted: string | undefined): Context {
  const name = wanted ?? files.map((file) => file['current-context']).find(Boolean);
  const context = name && findEntry(files, 'context', name);
  const cluster = context && findEntry(files, 'cluster', context.cluster);
  if (!context || !cluster) {
    const known = list(
      files.flatMap(({ contexts }) => contexts.map((one) => one.name)),
      10,
    );
    throw new UsageError(
      `the kubeconfig has ${name ? `no usable context "${name}"` : 'no current context'}. It has: ${known || 'none'}`,
    );
  }
  const user = (context.user && findEntry(files, 'user', context.user)) || {};
  if (!user.as && (user['as-uid'] || user['as-groups']?.length || Object.keys(user['as-user-extra'] ?? {}).length))
    throw new UsageError(
      `the kubeconfig's user "${context.user}" needs "as" beside as-uid, as-groups or as-user-extra`,
    );
  const proxy = cluster['proxy-url'];
  if (proxy && !['http:', 'https:', 'socks5:'].includes(URL.parse(proxy)?.protocol ?? ''))
    throw new UsageError("the kubeconfig's proxy-url must start with http://, https:// or socks5://");
  const server = cluster.server.includes('://') ? cluster.server : `https://${cluster.server}`;
  return { cluster: { ...cluster, server }, user, namespace: context.namespace ?? 'default' };
}

export async function loadKubeconfig(
  env: Environment,
  context: string | undefined,
  serviceAccount = SERVICE_ACCOUNT,
): Promise<Context> {
  const named = (env.KUBECONFIG || join(env.HOME ?? homedir(), '.kube', 'config')).split(delimiter);
  const paths = named.filter((path) => existsSync(path));
  if (paths.length > 0) return contextIn(await Promise.all(paths.map(readKubeconfigFile)), context);
  if (!env.KUBERNETES_SERVICE_HOST || !existsSync(join(serviceAccount, 'token'))) {
    throw new UsageError(
      `there is no kubeconfig at ${list(named)}, and this is no Pod with a service account. Set KUBECONFIG`,
    );
  }
  // The Pod's own cluster may not be the one that the config means.
  if (context && context !== 'in-cluster')
    throw new UsageError(`there is no kubeconfig at ${list(named)}, so there is no context "${context}"`);
  return inCluster(env, serviceAccount);
}
