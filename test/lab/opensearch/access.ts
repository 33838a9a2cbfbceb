// Logins and the test event. This OpenSearch has no security plugin, so a proxy stands in for it.
import { request as forward } from 'node:http';
import { describe, expect, test } from 'vitest';
import { criterion, expectOutcome } from '../../support/production.js';
import { json, listen } from '../../support/servers.js';
import { CERT_FILE, TLS } from '../../support/tls.js';
import { ecs, failure, old, worldWith } from './reading.js';
import { collect } from './shippers.js';

const SECRET = 'hunter2-very-secret';
const BASIC = Buffer.from(`reader:${SECRET}`).toString('base64');

/** Lets only reads with this Authorization header through, under a path of its own. */
const guard = (url, authorization) =>
  listen(
    (request, response) => {
      const { method, headers } = request;
      const path = /^\/search(\/[^/]+\/(_search|_field_caps)\?.*)/.exec(request.url)?.[1];
      if (headers.authorization !== authorization || !path)
        return json(
          response,
          { error: { type: 'security_exception', reason: `refused ${headers.authorization}` } },
          401,
        );
      request.pipe(
        forward(url + path, { method, headers }, (answer) => answer.pipe(response.writeHead(answer.statusCode))),
      );
    },
    { tls: TLS },
  );

const settle = '200ms';

export function describeAccess(server) {
  describe('a whole run', () => {
    test.each([
      ['an API key', `ApiKey ${SECRET}`, {}, { OPENSEARCH_API_KEY: SECRET }],
      ['a password', `Basic ${BASIC}`, { username: 'reader', password: '${PASSWORD}' }, { PASSWORD: SECRET }],
    ])('with %s and a private CA verifies, and stores no secret', async (_, authorization, login, env) => {
      const proxy = await guard(server.url, authorization);
      const world = await worldWith(server.url, { ...login, ca: CERT_FILE }, { tracker: { settle } });
      world.config.tracker.opensearch.url = `${proxy.url}/search/`;
      Object.assign(world.env, env);
      await world.add([ecs({ age: 0 })]);
      const good = await world.verify();
      expectOutcome(good, 'verified');
      expect(criterion(good, 'tracker').notes[0]).toMatch(/^Ingestion was assumed, not shown: tracker.opensearch.otlp/);

      for (const name of Object.keys(env)) world.env[name] = `${SECRET}-wrong`;
      const refused = await world.verify();
      expectOutcome(refused, 'blocked', 'denied');
      expect(refused.config_sha256).toBe(good.config_sha256);
      expect(world.written()).not.toMatch(new RegExp(`${SECRET}|${BASIC.slice(0, 24)}`));
    });

    test("never takes the test event for the app's, even if the Collector gives it the app's version", async () => {
      const world = await worldWith(server.url, {}, { tracker: { settle } });
      const overwrite = { 'service.version': '2.0.0', 'deployment.environment.name': 'production' };
      const collector = await collect(server.url, `${world.index}-otel`, overwrite);
      world.config.tracker.opensearch.otlp = { url: collector.url, headers: { 'x-token': SECRET } };
      world.env.OPENSEARCH_API_KEY = 'only-for-the-search';
      await world.add([ecs(old())]);
      const document = await world.verify({ stopWhen: /^settling: release tag not seen yet$/ });
      expectOutcome(document, 'unproven', 'release:no_match');
      expect(criterion(document, 'tracker').evidence.canary).toBe('returned');
      expect(collector.headers.map((one) => [one['x-token'], one.authorization])).toEqual([[SECRET, undefined]]);
    });

    test('calls errors with no version misfiled', async () => {
      const world = await worldWith(server.url, {}, { tracker: { settle } });
      await world.add([ecs({ age: 0 }), failure('no total', { version: null, age: -60 })]);
      expectOutcome(await world.verify({ stopWhen: /errors under another tag/ }), 'unproven', 'errors:misfiled_errors');
    });
  });

  test('doctor lists the services that are there', async () => {
    const world = await worldWith(server.url, { service: 'shoop' });
    await world.add([ecs(), ecs({ service: { name: 'mailer' } })]);
    const { code, stdout } = await world.cli(['doctor', '--sample', '200ms']);
    expect([code, stdout]).toEqual([1, expect.stringContaining('Among those that are there: shop, mailer.')]);
  });
}
