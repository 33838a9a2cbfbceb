// Who we are to the API server: the headers and the client certificate of a kubeconfig's user, or of its plugin.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { z } from 'zod';
import { jsonOf } from '../../kit/json.js';
import { excerpt } from '../../kit/net/answers.js';
import { Gap, type Setup } from '../../kit/source.js';
import { MB, readText } from '../../kit/text-input.js';
import { codeOf, messageOf } from '../../kit/usage-error.js';
import type { Cluster, Context, ExecPlugin, User } from './kubeconfig.js';

const credentialShape = z.object({
  status: z.object({
    token: z.string().optional(),
    clientCertificateData: z.string().optional(),
    clientKeyData: z.string().optional(),
    expirationTimestamp: z.string().nullish(),
  }),
});

type Credential = z.output<typeof credentialShape>['status'];

const describe = (cluster: Cluster, ca: string | undefined): object => ({
  server: cluster.server,
  'tls-server-name': cluster['tls-server-name'],
  'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
  'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
  'proxy-url': cluster['proxy-url'],
  config: cluster.extensions.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
});

/** The plugin gets no terminal, and a deadline. */
async function runPlugin(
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

const RENEW_EARLY_MS = 30_000;

export interface Identity {
  headers: Record<string, string | string[]>;
  cert?: string;
  key?: string;
}

export const unusable = (why: string, next?: string): Gap =>
  new Gap('denied', `the kubeconfig's credentials cannot be used: ${why}`, {
    next,
    question: 'Can you provide a kubeconfig that works here?',
  });

/** A `*-data` setting beats its file. */
const pemOf = async (data: string | undefined, file: string | undefined): Promise<string | undefined> =>
  data ?? (file && (await readText(file, MB).catch((error) => Promise.reject(unusable(messageOf(error))))));

export const authorityOf = (cluster: Cluster): Promise<string | undefined> =>
  pemOf(cluster['certificate-authority-data'], cluster['certificate-authority']);

function impersonationOf(user: User): Identity['headers'] {
  if (!user.as) return {};
  const extras = Object.entries(user['as-user-extra'] ?? {}).map(([name, values]) => [
    `impersonate-extra-${encodeURIComponent(name).replaceAll('(', '%28').replaceAll(')', '%29')}`,
    values,
  ]);
  const headers = [
    ['impersonate-user', [user.as]],
    ['impersonate-uid', user['as-uid'] ? [user['as-uid']] : []],
    ['impersonate-group', user['as-groups'] ?? []],
    ...extras,
  ] as [string, string[]][];
  // Node sends a header as Latin-1, and the API server reads it as UTF-8.
  const asUtf8 = (value: string): string => Buffer.from(value).toString('latin1');
  return Object.fromEntries(headers.map(([name, values]) => [name, values.map(asUtf8)]));
}

/** The token that kubectl left in the file when it last logged in. */
function providerToken({ name, config }: NonNullable<User['auth-provider']>): string {
  const token = config?.[name === 'oidc' ? 'id-token' : 'access-token'];
  if (token) return token;
  throw unusable(
    `the auth-provider "${name}" holds no token, and prodproof cannot get one from it`,
    'Use an exec plugin, such as kubelogin or gke-gcloud-auth-plugin, or a token.',
  );
}

export class Credentials {
  #context: Context;
  #setup: Setup;
  #lastFileToken: string | undefined;
  #fromPlugin: { value: Promise<Credential>; expiresAt: number } | undefined;

  constructor(context: Context, setup: Setup) {
    this.#context = context;
    this.#setup = setup;
  }

  /** Files are read again each time, since tokens and certificates rotate. */
  async current(): Promise<Identity> {
    const { user, cluster } = this.#context;
    const impersonation = impersonationOf(user);
    // Credentials do not travel in the clear unasked. `kubectl proxy` needs none.
    if (/^http:/i.test(cluster.server) && !cluster['insecure-skip-tls-verify']) return { headers: impersonation };
    let token = await this.#token();
    let cert = await pemOf(user['client-certificate-data'], user['client-certificate']);
    let key = await pemOf(user['client-key-data'], user['client-key']);
    const basic = user.username && Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64');
    // As in kubectl, the plugin is not asked when the user has other credentials.
    if (user.exec && !token && !basic && !cert)
      ({ token, clientCertificateData: cert, clientKeyData: key } = await this.#askPlugin(user.exec));
    for (const secret of [token, basic, user.password]) this.#setup.secrets.add(secret);
    const authorization = token ? `Bearer ${token.trim()}` : basic && `Basic ${basic}`;
    return { headers: { ...impersonation, ...(authorization && { authorization }) }, cert, key };
  }

  /** After a 401. Returns whether asking again may give other credentials. */
  discard(): boolean {
    const { exec, tokenFile } = this.#context.user;
    this.#fromPlugin = undefined;
    return Boolean(exec ?? tokenFile);
  }

  /** What to ask a person for after a 401. */
  get wanted(): string {
    return this.#context.user['auth-provider']
      ? "a kubeconfig with a fresh token (kubectl renews an auth-provider's token, and prodproof does not)"
      : 'valid credentials for the cluster';
  }

  /** As in kubectl, the last token that could be read from `tokenFile` beats `token`. */
  async #token(): Promise<string | undefined> {
    const { user } = this.#context;
    const file = user.tokenFile ?? user['token-file'];
    if (!file) return user.token ?? (user['auth-provider'] && providerToken(user['auth-provider']));
    let problem = `${file} is empty`;
    try {
      this.#lastFileToken = (await readText(file, MB)).trim() || this.#lastFileToken;
    } catch (error) {
      problem = messageOf(error);
    }
    const token = this.#lastFileToken ?? user.token;
    if (!token) throw unusable(problem);
    return token;
  }

  #askPlugin(plugin: ExecPlugin): Promise<Credential> {
    if (this.#fromPlugin && this.#fromPlugin.expiresAt > Date.now()) return this.#fromPlugin.value;
    const { cluster } = this.#context;
    const value = authorityOf(cluster).then((ca) => runPlugin(plugin, cluster, ca, this.#setup));
    const entry = { value, expiresAt: Infinity };
    this.#fromPlugin = entry;
    value.then(
      ({ expirationTimestamp }) => {
        if (expirationTimestamp) entry.expiresAt = Date.parse(expirationTimestamp) - RENEW_EARLY_MS;
      },
      () => {
        entry.expiresAt = 0;
      },
    );
    return value;
  }
}
