// Read-only calls to the API server.
import type { RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import { type Dispatcher, EnvHttpProxyAgent } from 'undici';
import { z } from 'zod';
import { jsonOf } from '../../kit/json.js';
import { proxiesOf } from '../../kit/net/agents.js';
import { parseJson, refusal } from '../../kit/net/answers.js';
import { type Answer, exchange } from '../../kit/net/request.js';
import { Gap, type Setup } from '../../kit/source.js';
import { MB } from '../../kit/text-input.js';
import { messageOf } from '../../kit/usage-error.js';
import { type Credential, type ExecPlugin, runPlugin } from './exec-plugin.js';

const ANSWER_LIMIT_BYTES = 64 * MB;
const PAGE_ITEMS = 500;
const MOST_PAGES = 40;
const RENEW_EARLY_MS = 30_000;
const APPS = ['deployments', 'replicasets', 'statefulsets', 'daemonsets'];

export class KubernetesApi {
  #config: KubeConfig;
  #setup: Setup;
  #plugin: ExecPlugin | undefined;
  #credential: { value: Promise<Credential>; expiresAt: number } | undefined;

  constructor(config: KubeConfig, setup: Setup) {
    const user = config.getCurrentUser();
    this.#plugin = user?.exec;
    if (user?.exec) config.users = [{ name: user.name }];
    this.#config = config;
    this.#setup = setup;
  }

  get namespace(): string {
    return this.#config.getContextObject(this.#config.currentContext)?.namespace || 'default';
  }

  async get<Shape extends z.ZodType>(
    namespace: string,
    resource: string,
    name: string,
    shape: Shape,
  ): Promise<z.output<Shape>> {
    return parseJson(await this.#send('get', namespace, resource, `/${name}`), shape);
  }

  async list<Shape extends z.ZodType>(
    namespace: string,
    resource: string,
    selectors: Record<string, string>,
    item: Shape,
  ): Promise<z.output<Shape>[]> {
    const shape = z.object({
      metadata: z.object({ continue: z.string().optional() }).optional(),
      items: z.array(item),
    });
    const items: z.output<Shape>[] = [];
    for (let page = 0, next = ''; page < MOST_PAGES; page += 1) {
      const query = new URLSearchParams({ ...selectors, limit: String(PAGE_ITEMS), ...(next && { continue: next }) });
      const body = parseJson(await this.#send('list', namespace, resource, `?${query}`), shape);
      items.push(...body.items);
      next = body.metadata?.continue ?? '';
      if (!next) return items;
    }
    throw new Gap('too_large', `there are more than ${MOST_PAGES * PAGE_ITEMS} ${resource}`);
  }

  #pluginCredential(plugin: ExecPlugin): Promise<Credential> {
    if (this.#credential && this.#credential.expiresAt > Date.now()) return this.#credential.value;
    const entry = { value: runPlugin(plugin, this.#setup), expiresAt: Infinity };
    this.#credential = entry;
    entry.value.then(
      ({ expirationTimestamp }) =>
        Object.assign(entry, {
          expiresAt: expirationTimestamp ? Date.parse(expirationTimestamp) - RENEW_EARLY_MS : Infinity,
        }),
      () => Object.assign(entry, { expiresAt: 0 }),
    );
    return entry.value;
  }

  async #access(): Promise<{ headers: Record<string, string>; dispatcher: Dispatcher }> {
    const { shared, secrets, env } = this.#setup;
    const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
    await this.#config.applyToHTTPSOptions(options).catch((error) => {
      throw new Gap('denied', `the kubeconfig's credentials cannot be used: ${messageOf(error)}`, {
        question: 'Can you provide a kubeconfig that works here?',
      });
    });
    const credential = this.#plugin && (await this.#pluginCredential(this.#plugin));
    const basic = options.auth && `Basic ${Buffer.from(options.auth).toString('base64')}`;
    const authorization = (
      credential?.token ? `Bearer ${credential.token}` : (options.headers.Authorization ?? basic)
    )?.trim();
    secrets.add(authorization?.split(' ').at(-1));
    const { ca, rejectUnauthorized = true, servername } = options;
    const connect = {
      ca,
      cert: credential?.clientCertificateData ?? options.cert,
      key: credential?.clientKeyData ?? options.key,
      rejectUnauthorized,
      servername: servername ?? undefined,
    };
    const { server, proxyUrl } = this.#config.getCurrentCluster() ?? {};
    const proxies = proxyUrl ? { httpProxy: proxyUrl, httpsProxy: proxyUrl, noProxy: '' } : proxiesOf(env);
    const dispatcher = shared.one(
      `kubernetes ${server} ${connect.cert}`,
      () => new EnvHttpProxyAgent({ ...proxies, connect }),
      (agent) => agent.destroy(),
    );
    return { headers: { accept: 'application/json', ...(authorization && { authorization }) }, dispatcher };
  }

  async #send(verb: string, namespace: string, resource: string, rest: string, isRetry = false): Promise<Answer> {
    const { shared, requestTimeoutMs } = this.#setup;
    const server = this.#config.getCurrentCluster()?.server.replace(/\/$/, '');
    const url = URL.parse(
      `${server}/${APPS.includes(resource) ? 'apis/apps' : 'api'}/v1/namespaces/${namespace}/${resource}${rest}`,
    );
    if (!url)
      throw new Gap('misconfigured', "the kubeconfig's server is no URL", {
        question: "What is the cluster's address?",
      });
    const answer = await exchange({
      url,
      ...(await this.#access()),
      signal: shared.signal,
      timeoutMs: requestTimeoutMs,
      limitBytes: ANSWER_LIMIT_BYTES,
    });
    if (answer.status === 200) return answer;
    if (answer.status === 401 && this.#plugin && !isRetry) {
      this.#credential = undefined;
      return this.#send(verb, namespace, resource, rest, true);
    }
    const message = z.object({ message: z.string() }).safeParse(jsonOf(answer.text)).data?.message;
    if (answer.status === 403) {
      const right = `${verb} ${resource} in the namespace ${namespace}`;
      throw new Gap('denied', `forbidden: the verb "${verb}" on ${resource} is missing (${message ?? 'HTTP 403'})`, {
        next: `Bind the Role in config/kubernetes/role.yaml. To check: kubectl auth can-i ${verb} ${resource} -n ${namespace}`,
        question: `This user may not ${right}. Can you grant it?`,
      });
    }
    if (answer.status === 404) {
      throw new Gap('no_match', `${message ?? 'not found'} in the namespace ${namespace}`, {
        next: "Check the name, the namespace and the kubeconfig's context.",
      });
    }
    throw refusal(answer, 'valid credentials for the cluster', message);
  }
}
