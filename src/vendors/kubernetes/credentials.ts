// Who we are to the API server: the headers and the client certificate of a kubeconfig's user.
import { Gap, type Setup } from '../../kit/source.js';
import { MB, readText } from '../../kit/text-input.js';
import { messageOf } from '../../kit/usage-error.js';
import { type Credential, runPlugin } from './exec-plugin.js';
import type { Context } from './kubeconfig.js';
import type { Cluster, ExecPlugin, User } from './kubeconfig-file.js';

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
