// Finds the cluster as kubectl does, but never falls back to localhost:8080.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import type { Environment } from '../../config/variables.js';
import { list } from '../../core/words.js';
import { messageOf, UsageError } from '../../kit/usage-error.js';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

function inCluster(
  config: KubeConfig,
  { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' }: Environment,
  folder: string,
): void {
  const server = `https://${host.includes(':') ? `[${host}]` : host}:${port}`;
  const namespace = readFileSync(join(folder, 'namespace'), 'utf8').trim();
  config.loadFromOptions({
    clusters: [{ name: 'own', server, caFile: join(folder, 'ca.crt'), skipTLSVerify: false }],
    // The token is read from its file again as it rotates.
    users: [{ name: 'own', authProvider: { name: 'tokenFile', config: { tokenFile: join(folder, 'token') } } }],
    contexts: [{ name: 'in-cluster', cluster: 'own', user: 'own', namespace }],
    currentContext: 'in-cluster',
  });
}

/** The first file that defines a name wins. */
function merge(config: KubeConfig, part: KubeConfig, file: string): void {
  for (const { exec } of part.users)
    if (/[/\\]/.test(exec?.command ?? '')) exec.command = resolve(dirname(file), exec.command);
  config.loadFromOptions({
    clusters: [...config.clusters, ...part.clusters],
    users: [...config.users, ...part.users],
    contexts: [...config.contexts, ...part.contexts],
    currentContext: config.currentContext || part.currentContext,
  });
}

export async function loadKubeconfig(
  env: Environment,
  context: string | undefined,
  serviceAccount = SERVICE_ACCOUNT,
): Promise<KubeConfig> {
  const named = (env.KUBECONFIG || join(env.HOME ?? homedir(), '.kube', 'config')).split(delimiter);
  const files = named.filter((file) => existsSync(file));
  const hasAccount = Boolean(env.KUBERNETES_SERVICE_HOST) && existsSync(join(serviceAccount, 'token'));
  if (files.length === 0 && !hasAccount) {
    throw new UsageError(
      `there is no kubeconfig at ${list(named)}, and this is no Pod with a service account. Set KUBECONFIG`,
    );
  }
  // It takes most of a second to load, so only a config that names Kubernetes pays for it.
  const { KubeConfig } = await import('@kubernetes/client-node');
  const config = new KubeConfig();
  if (files.length === 0) inCluster(config, env, serviceAccount);
  for (const file of files) {
    const part = new KubeConfig();
    try {
      part.loadFromFile(file, { onInvalidEntry: 'filter' });
    } catch (error) {
      // The lines after the first quote the file, and with it its tokens.
      throw new UsageError(`cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`);
    }
    merge(config, part, file);
  }
  if (context) config.setCurrentContext(context);
  if (!config.getCurrentCluster()) {
    const wanted = config.currentContext ? `no usable context "${config.currentContext}"` : 'no current context';
    throw new UsageError(
      `the kubeconfig has ${wanted}. It has: ${
        list(
          config.contexts.map(({ name }) => name),
          10,
        ) || 'none'
      }`,
    );
  }
  return config;
}
