// Runs a kubeconfig's credential plugin. The client library's own runner has no deadline, and would hang with it.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { z } from 'zod';
import { jsonOf } from '../../kit/json.js';
import { excerpt } from '../../kit/net/answers.js';
import { Gap, type Setup } from '../../kit/source.js';
import { codeOf } from '../../kit/usage-error.js';

export interface ExecPlugin {
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  apiVersion?: string;
}

const credentialShape = z.object({
  status: z.object({
    token: z.string().optional(),
    clientCertificateData: z.string().optional(),
    clientKeyData: z.string().optional(),
    expirationTimestamp: z.string().nullish(),
  }),
});

export type Credential = z.output<typeof credentialShape>['status'];

export async function runPlugin({ command, args, env, apiVersion }: ExecPlugin, setup: Setup): Promise<Credential> {
  const info = JSON.stringify({ apiVersion, kind: 'ExecCredential', spec: { interactive: false } });
  const variables = {
    ...setup.env,
    ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: info,
  };
  const refused = (why: string): Gap =>
    new Gap('denied', `the credential plugin ${command} ${why}`, {
      next: 'Install the plugin and log in, so that kubectl works here without a prompt.',
      question: `The credential plugin ${command} gave no credential. Can you log in to the cluster?`,
    });
  const running = promisify(execFile)(command, args ?? [], {
    env: variables,
    timeout: setup.requestTimeoutMs,
    killSignal: 'SIGKILL',
    signal: setup.shared.signal,
  });
  running.child.stdin?.end();
  const { stdout } = await running.catch((error) => {
    if (error.killed || error.name === 'AbortError')
      throw new Gap('unreachable', `the credential plugin ${command} did not finish in time`);
    throw refused(codeOf(error) === 'ENOENT' ? 'is not installed' : `failed: ${excerpt(error.stderr ?? '')}`);
  });
  const credential = credentialShape.safeParse(jsonOf(stdout)).data?.status;
  if (!credential) throw refused('printed no ExecCredential');
  return credential;
}
