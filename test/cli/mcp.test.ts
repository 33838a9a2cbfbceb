import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { expect, test } from 'vitest';
import { Production, RELEASE } from '../support/production.js';
import { CLI, until } from '../support/servers.js';

async function connect(world) {
  world.save();
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [CLI, 'mcp', '--allow-loopback'],
      cwd: world.dir,
      env: world.env,
    }),
  );
  return { client, call: (name, input = {}) => client.callTool({ name, arguments: input }) };
}

test('the real client verifies a release and gates a claim', async () => {
  const world = await Production.open();
  const { client, call } = await connect(world);
  const claim = { claim: 'it works in prod', release: RELEASE };
  expect((await call('gate_claim', claim)).structuredContent.accepted).toBe(false);
  const { id } = (await call('start_verification', { release: RELEASE })).structuredContent;
  await until(async () => /traffic 0\/20/.test((await call('get_progress', { id })).structuredContent.waiting_for));
  const result = await world.withUsers(() => call('get_result', { id }));
  expect(result.structuredContent).toMatchObject({ state: 'done', document: { outcome: 'verified' } });
  expect((await call('gate_claim', claim)).structuredContent.accepted).toBe(true);
  await client.close();
});

test('under `compare`, a result also has the table of before and after as text', async () => {
  const world = await Production.open();
  world.config.compare = { errors: '20%' };
  const { client, call } = await connect(world);
  await call('start_verification', { release: RELEASE });
  const { content, structuredContent } = await world.withUsers(() => call('get_result'));
  expect(JSON.parse(content[0].text)).toEqual(structuredContent);
  expect(content[1].text).toMatch(/^Before → after +Requests +Errors +4xx +p95\nAll requests +– → \d+ /);
  await client.close();
});

test('it takes no command or URL, and a client that leaves still gets a gap report written', async () => {
  const world = await Production.open();
  const { client, call } = await connect(world);
  const keys = (await client.listTools()).tools.flatMap(({ inputSchema }) => Object.keys(inputSchema.properties));
  expect([...new Set(keys)].sort()).toEqual(['claim', 'id', 'release', 'wait_seconds']);
  for (const input of [{ release: RELEASE, url: world.url }, { release: 'a/b' }])
    expect((await call('start_verification', input)).isError).toBe(true);
  await call('start_verification', { release: RELEASE });
  await client.close();
  await until(() => world.written().includes('the client went away'));
});
