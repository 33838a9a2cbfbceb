// Runs a kubeconfig's credential plugin. It gets no terminal, and a deadline.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { z } from 'zod';
import { jsonOf } from '../../kit/json.js';
import { excerpt } from '../../kit/net/answers.js';
import { Gap, type Setup } from '../../kit/source.js';
import { codeOf } from '../../kit/usage-error.js';
import type { Cluster, ExecPlugin } from './kubeconfig-file.js';

const credentialShape = z.object({
  status: z.object({
    token: z.string().optional(),
    clientCertificateData: z.string().optional(),
    clientKeyData: z.string().optional(),
    expirationTimestamp: z.string().nullish(),
  }),
});

export type Credential = z.output<typeof credentialShape>['status'];

const describe = (cluster: Cluster, ca: string | undefined): object => ({
  server: cluster.server,
  'tls-server-name': cluster['tls-server-name'],
  'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
  'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
  'proxy-url': cluster['proxy-url'],
  config: cluster.extensions.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
});

export async function runPlugin(
  plugin: ExecPlugin,
  cluster: Cluster,
  ca: string | undefined,
  setup: Setup,
): Promise<Credential> {
  const { command, args, env, apiVersion, installHint, provideClusterInfo } = plugin;
  const spec = { interactive: false, cluster: provideClusterInfo ? describe(cluster, ca) : undefined };
  const info = JSON.stringify({ apiVersion, kind: 'ExecCredential', spec });
  const variables = {
    ...setup.env,
    ...Object.fromEntries(env.map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: info,
  };
  const refused = (why: string, hint?: string): Gap =>
    new Gap('denied', `the credential plugin ${command} ${why}`, {
      next: hint ?? 'Install the plugin and log in, so that kubectl works here without a prompt.',
      question: `The credential plugin ${command} gave no credential. Can you log in to the cluster?`,
    });
  const running = promisify(execFile)(command, args, {
    env: variables,
    timeout: setup.requestTimeoutMs,
    killSignal: 'SIGKILL',
    signal: setup.shared.signal,
  });
  running.child.stdin?.end();
  const { stdout } = await running.catch((error) => {
    if (error.killed || error.name === 'AbortError')
      throw new Gap('unreachable', `the credential plugin ${command} did not finish in time`);
    if (codeOf(error) === 'ENOENT') throw refused('is not installed', installHint);
    throw refused(`failed: ${excerpt(error.stderr ?? '')}`);
  });
  const credential = credentialShape.safeParse(jsonOf(stdout)).data?.status;
  if (!credential) throw refused('printed no ExecCredential');
  return credential;
}
