// Finds the cluster as kubectl does, but never falls back to localhost:8080.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';

import { delimiter, join } from 'node:path';
import { list } from '../../core/words.js';
import type { Environment } from '../../kit/environment.js';
import { MB, readText } from '../../kit/text-input.js';
import { UsageError } from '../../kit/usage-error.js';
import { type Cluster, findEntry, type KubeconfigFile, readKubeconfigFile, type User } from './kubeconfig-file.js';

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
