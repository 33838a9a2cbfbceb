import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface Reply {
  status?: number;
  headers?: Record<string, string>;
  body: unknown;
}

export interface Served {
  url: string;
  close(): void;
}

/** A JSON server on a free loopback port. */
export async function serveJson(
  answer: (url: URL, request: IncomingMessage) => Reply | Promise<Reply>,
): Promise<Served> {
  const server = createServer(async (request, response) => {
    const reply = Promise.resolve().then(() => answer(new URL(request.url ?? '/', 'http://localhost'), request));
    const {
      status = 200,
      headers,
      body,
    } = await reply.catch((error): Reply => ({ status: 500, body: { detail: String(error) } }));
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}
