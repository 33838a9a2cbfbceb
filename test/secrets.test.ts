import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Secrets } from '../src/kit/secrets.js';
import { changeTextIn } from '../src/kit/spellings.js';
import { criterion, Production } from './support/production.js';

function knowing(config) {
  const secrets = new Secrets();
  secrets.addFrom(config);
  return secrets;
}

describe('a password in a URL that nobody has named', () => {
  test.each([
    ['postgres://shop:hunter2@db:5432/shop', 'postgres://[redacted]@db:5432/shop'],
    ['redis://:hunter2@cache', 'redis://[redacted]@cache'],
    ['amqp://shop:hun/te#r2@mq/ is down', 'amqp://[redacted]@mq/ is down'],
    ['mongodb+srv://shop:hun@ter2@db/a?b=c@d', 'mongodb+srv://[redacted]@db/a?b=c@d'],
    ['smtp://me@example.com:hunter2@mail', 'smtp://[redacted]@mail'],
    ['{"url":"mysql:\\/\\/shop:hunter2@db"}', '{"url":"mysql:\\/\\/[redacted]@db"}'],
    ['?to=redis%3A%2F%2F%3Ahunter2%40cache', '?to=redis%3A%2F%2F[redacted]%40cache'],
    ['jdbc:postgresql://db/shop?user=a&password=hunter2&b', 'jdbc:postgresql://db/shop?user=a&password=[redacted]&b'],
  ])('is hidden in %s', (text, hidden) => {
    expect([new Secrets().hide(text), new Secrets().hide(hidden)]).toEqual([hidden, hidden]);
  });

  test.each([
    'http://tracker:9000/releases/shop@2.0.0',
    'http://[::1]:9000/releases/shop@2.0.0',
    'docker-pullable://shop:2.0.0@sha256:0123',
    'ssh://git@example.com/shop',
  ])('is not seen in %s', (text) => expect(new Secrets().hide(text)).toBe(text));
});

test.each([
  'a%2fb+c%26%22d%C3%A9',
  'a%2Fb%20c%26%22d%c3%a9',
  'a%252Fb%2520c%2526%2522d%25C3%25A9',
  'a/b c&"dé',
  'a/b+c&"dé',
  'a\\/b c\\u0026\\"d\\u00e9',
  'a&#x2F;b c&amp;&quot;d&eacute;',
  'a&#47;b c&#38;&#034;d&#233;',
])('a typed query value is hidden when it comes back as %s', (spelling) => {
  const secrets = knowing({ url: 'https://shop.example.com/?token=a%2fb+c%26%22d%C3%A9' });
  expect(secrets.hide(`<${spelling}>`)).toBe('<[redacted]>');
});

test('a secret of any length is hidden', () => {
  for (const secret of ['é/'.repeat(512), 'é/'.repeat(20_000)])
    expect(knowing({ password: secret }).hide(`<${secret}>`)).toBe('<[redacted]>');
});

describe('in bytes', () => {
  const secrets = knowing({ password: 'sésame-ouvre' });
  const hidden = (bytes) => changeTextIn(bytes, (text) => secrets.hide(text));
  const amidBinary = (bytes) => Buffer.concat([Buffer.from([0xff, 0, 0x80]), bytes, Buffer.from([0xfe, 0])]);

  test.each([
    ['Latin-1', (text) => Buffer.from(text, 'latin1')],
    ['UTF-16LE', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
    ['UTF-16BE', (text) => Buffer.from(text, 'utf16le').swap16()],
    ['UTF-8 amid binary data', (text) => amidBinary(Buffer.from(text))],
    ['UTF-16 at an odd offset', (text) => amidBinary(Buffer.from(text, 'utf16le'))],
  ])('a secret is hidden in %s', (_, encode) => {
    expect(hidden(encode('café sésame-ouvre redis://:hunter2@cache ü'))).toEqual(
      encode('café [redacted] redis://[redacted]@cache ü'),
    );
  });

  test('all else stays as it is', () => {
    fc.assert(fc.property(fc.uint8Array({ maxLength: 200 }), (bytes) => hidden(Buffer.from(bytes)).equals(bytes)));
  });
});

test('no output of a run has a secret of its environment, its config or its errors', async () => {
  const world = await Production.open();
  world.env.DATABASE_URL = 'postgres://shop:from%2Denv-hunter2@db/shop';
  world.config.probes[0].url += '?token=typed%2fhunter2';
  writeFileSync(join(world.dir, 'wide.log'), 'é from-env-hunter2', 'utf16le');
  const cmd = 'echo "$DATABASE_URL"; cat wide.log; exit 1';
  world.config.checks = [{ id: 'smoke', cmd, attach: 'wide.log' }];
  const checked = await world.cli(['verify', '--json']);
  const document = JSON.parse(checked.stdout);
  expect(criterion(document, 'smoke').evidence.output).toMatch(/^postgres:\/\/\[redacted]@db\/shop\n. \[redacted]$/);
  expect(readFileSync(join(world.out, document.run, 'attachments/smoke/wide.log'), 'utf16le')).toBe('é [redacted]');

  world.config.checks = [];
  world.config.errors = { max: 0 };
  world.error({ title: 'cannot reach amqp://shop:title-hunter2@mq with typed/hunter2' });
  const failed = await world.cli(['verify', '--json']);
  expect(failed.stdout).toContain('cannot reach amqp://[redacted]@mq with [redacted]');
  expect(JSON.stringify([checked, failed, world.written()])).not.toContain('hunter2');
});
