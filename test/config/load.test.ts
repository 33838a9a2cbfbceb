import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { digestOf } from '../../src/config/digest.js';
import { loadConfig } from '../../src/config/load.js';
import { Secrets } from '../../src/kit/secrets.js';
import { parseDuration, parseTime } from '../../src/kit/values.js';
import { scratch } from '../support/servers.js';

const BASE = 'probes:\n  - url: https://shop.example.com/healthz\n';
const ENV = { SENTRY_ORG: 'acme', SENTRY_PROJECT: 'shop', SENTRY_RELEASE: 'shop@2.0.0' };

function load(content, { env, ...options } = {}) {
  const file = join(scratch(), 'prodproof.yaml');
  writeFileSync(file, content);
  return loadConfig(file, { env: { ...ENV, ...env }, ...options });
}
const configOf = async (...args) => (await load(...args)).config;

test('the defaults', async () => {
  expect(await configOf(BASE)).toMatchObject({
    ...{ service: 'shop', env: 'prod', timeout: 900_000, interval: 2000, stableFor: 180_000 },
    compare: { lookback: 3_600_000, latency: 1.5, changed: [] },
    traffic: {
      minRequests: 300,
      backgroundPerMinute: 60,
      ignorePaths: ['/health', '/healthz', '/livez', '/readyz', '/ready', '/ping', '/metrics'],
    },
    tracker: { sentry: { url: 'https://sentry.io', environment: 'production' }, canary: true, settle: 180_000 },
  });
});

test.each([
  ['1m', 30_000],
  ['5m', 60_000],
  ['24h', 180_000],
])('with a timeout of %s, stableFor is %d ms', async (timeout, stableFor) => {
  expect((await configOf(`${BASE}timeout: ${timeout}`)).stableFor).toBe(stableFor);
});

test('a flag beats the file, which beats the environment', async () => {
  const file = `${BASE}release: from-file`;
  expect((await configOf(file)).release).toBe('from-file');
  expect(
    (await configOf(file, { overrides: [{ origin: '--release', path: ['release'], value: 'from-flag' }] })).release,
  ).toBe('from-flag');
});

test.each(['1.10', '1234e56', '007', '0x1f', 'true'])('release: %s stays as typed', async (release) => {
  expect((await configOf(`${BASE}release: ${release}`)).release).toBe(release);
});

test('CRLF, a BOM, blank lines, an empty section and JSON give the same config', async () => {
  const clean = await configOf(`${BASE}timeout: 5m\n`);
  expect(await configOf(`\ufeff\n${BASE}\n\ntimeout: 5M  \nerrors:\n  # max: 1\n`.replaceAll('\n', '\r\n'))).toEqual(
    clean,
  );
  expect(await configOf('{\n\t"probes": {"url": "https://shop.example.com/healthz"},\n\t"timeout": "5m"\n}')).toEqual(
    clean,
  );
});

test('variables, their defaults and the literal', async () => {
  const config = await configOf(
    `${BASE}    contains: $\${kept} \${WORD} \${NONE:-else}\ntraffic:\n  minRequests: \${N}`,
    { env: { WORD: 'a: b', N: '7' } },
  );
  expect([config.probes[0].contains, config.traffic.minRequests]).toEqual(['${kept} a: b else', 7]);
});

test.each([
  ['traffic:\n  minRequets: 10', ':4:3: traffic.minRequets is an unknown key. Did you mean minRequests?'],
  ['Timeout: 5m', ':3:1: Timeout is an unknown key. Did you mean timeout?'],
  ['minRequests: 5', 'Did you mean traffic.minRequests? Check the indentation'],
  ['    contians: ok', ':3:5: probes[0].contians is an unknown key. Did you mean contains?'],
  ['tracker: { sentry: { token: abc } }', 'The token comes from the environment variable SENTRY_AUTH_TOKEN'],
  ['timeout: 15', ':3:1: timeout needs a unit, as in 15s or 15m'],
  ['timeout: 1,5s', 'timeout must be a duration such as'],
  ['traffic: { minRequests: 0 }', ':3:12: traffic.minRequests must be at least 1'],
  ['traffic:\n  minRequests: 1,000', 'must be a whole number with no separators'],
  ['service: ${NOPE}', ':3:1: service needs the environment variable NOPE, which is not set'],
  ['containers: [{ docker: { name: ${NAME} } }]', 'put ${NAME} in quotes'],
  ['release: feature/x', 'release contains a slash, so Sentry would strip it'],
  ['release: Latest', 'is the reserved name'],
  [`release: ${'é'.repeat(101)}`, 'is over 200 bytes'],
  ['errors: { max: 1, budget: 1% }', 'errors.budget cannot be set together with errors.max'],
  ['errors: { budget: 0.01 }', 'must be a percentage such as 1%'],
  ['tracker: { sentry: { environment: staging } }', `env is required, since the tracker's environment is "staging"`],
  ['    release: { json: version }', 'must be a JSONPath such as $.version'],
  ['    release:', 'probes[0].release has no value'],
  ['containers: [{ image: shop }]', 'containers[0] needs exactly one of'],
  ['traffic: { metrics: { urls: [http://a/m, http://a/m] } }', 'lists a URL twice'],
  ['probes: []', ':3:1: Map keys must be unique'],
  ['---\nenv: prod', 'more than one YAML document'],
  [`# ${'x'.repeat(1 << 20)}`, 'over the limit of 1 MB'],
])('refuses bad config %#', async (more, message) => {
  await expect(load(BASE + more)).rejects.toThrow(message);
});

test('names what is missing, and where a bad value came from', async () => {
  await expect(load(BASE, { env: { SENTRY_ORG: '' } })).rejects.toThrow(
    'tracker.sentry.org is required. Set it, or SENTRY_ORG',
  );
  await expect(load(BASE, { env: { SENTRY_RELEASE: 'a/b' } })).rejects.toThrow(
    'SENTRY_RELEASE: release contains a slash',
  );
  await expect(load('env: prod')).rejects.toThrow('probes needs at least one URL');
  await expect(load(Buffer.from(`\ufeff${BASE}`, 'utf16le'))).rejects.toThrow('it is not UTF-8 text');
});

describe('a file that was pasted', () => {
  const NBSP = '\u00a0';
  const SPACED = `${BASE}    contains: ok # the body\ntraffic:\n  minRequests: 5\n  ignorePaths:\n    - /up\n`;

  test.each([
    [`\`\`\`yaml\n${BASE}\`\`\`\n`, ':1:1: this is a Markdown code fence'],
    [`Here is the config:\n\n~~~\n${BASE}~~~\n`, ':3:1: this is a Markdown code fence'],
    [`${BASE}\`\`\`\n`, ':3:1: this is a Markdown code fence'],
    [BASE.replaceAll(' ', NBSP), ':2:1: this is a non-breaking space (U+00A0)'],
    [`${BASE}    contains: ok${NBSP}# the body`, ':3:17: this is a non-breaking space'],
    [`${BASE}timeout\u200b: 5m`, ':3:8: this is an unusual or invisible space (U+200B)'],
    [`{\n${NBSP}"probes": []\n}`, ':2:1: this is a non-breaking space'],
    ['', 'prodproof.yaml: the file is empty'],
    ['\ufeff \r\n', 'the file is empty'],
    ['# probes:\n---\n', 'the file has only comments'],
  ])('%j is named', async (content, message) => {
    await expect(load(content)).rejects.toThrow(message);
  });

  test('a non-breaking space in place of any spaces is named, or changes nothing', async () => {
    const clean = await configOf(SPACED);
    const spaces = [...SPACED.matchAll(/ /g)].map(({ index }) => index);
    await fc.assert(
      fc.asyncProperty(fc.subarray(spaces, { minLength: 1, maxLength: 3 }), async (chosen) => {
        const text = [...SPACED].map((one, index) => (chosen.includes(index) ? NBSP : one)).join('');
        const result = await configOf(text).catch(({ message }) => message);
        expect(result).toEqual(typeof result === 'string' ? expect.stringContaining('non-breaking space') : clean);
      }),
    );
  });

  test('text and comments may have a non-breaking space, and a command a fence', async () => {
    const more = `    contains: 5${NBSP}kg # a${NBSP}b\nchecks:\n  - id: a\n    cmd: |\n      \`\`\`\n`;
    expect((await configOf(BASE + more)).probes[0].contains).toBe(`5${NBSP}kg`);
  });

  test('lines may end in a lone carriage return', async () => {
    expect(await configOf(`# shop\n${SPACED}`.replaceAll('\n', '\r'))).toEqual(await configOf(SPACED));
  });

  test('an empty file will do when flags say the rest', async () => {
    const overrides = [{ origin: '--url', path: ['probes'], value: [{ url: 'https://shop.example.com' }] }];
    expect((await configOf('', { overrides })).probes).toHaveLength(1);
  });
});

test('any file gives a config or a usage error', async () => {
  const junk = fc.oneof(
    fc.string(),
    fc
      .dictionary(
        fc.constantFrom('probes', 'traffic', 'tracker', 'errors', 'containers', 'checks', 'after'),
        fc.jsonValue(),
      )
      .map((value) => JSON.stringify(value)),
  );
  await fc.assert(
    fc.asyncProperty(junk, (content) =>
      load(content).then(
        () => true,
        (error) => error.name === 'UsageError',
      ),
    ),
  );
});

test('durations add up, and times need a zone', () => {
  fc.assert(
    fc.property(
      fc.nat(99),
      fc.nat(99),
      fc.nat(999),
      (h, m, ms) => parseDuration(`${h}h${m}m ${ms}ms`) === h * 3_600_000 + m * 60_000 + ms,
    ),
  );
  const noon = Date.UTC(2026, 11, 25, 12);
  for (const text of ['2026-12-25T13:00:00+01:00', '2026-12-25 12:00:00 UTC', String(noon / 1000), '10m'])
    expect(parseTime(text, noon + 600_000)).toBe(noon);
  expect(() => parseTime('2026-12-25T12:00:00', 0)).toThrow('zone');
});

describe('the digest', () => {
  const digest = async (...args) => digestOf(await configOf(...args));

  test('ignores layout, the release, the timeout and secrets', async () => {
    const secret = '    headers: { Authorization: "${TOKEN}" }\n';
    expect(
      await digest(`${BASE}${secret}# note\ntimeout: 1h\nrelease: other\ncompare: true`, {
        env: { TOKEN: 'abcdef' },
      }),
    ).toBe(await digest(BASE + secret, { withoutSecrets: true }));
  });

  test("follows an access log's field that is called url, and holds none", async () => {
    const matching = (url) => digest(`${BASE}traffic: { accessLog: { path: a.log, match: { url: ${url} } } }`);
    expect(await matching('/shop')).not.toBe(await matching('/blog'));
  });

  test('follows all that could make a pass easier, flags included', async () => {
    const overrides = [{ origin: '--min-requests', path: ['traffic', 'minRequests'], value: '1' }];
    const all = [
      digest(BASE),
      digest(BASE, { overrides }),
      digest(BASE.replace('healthz', 'healthz?deep=0')),
      digest(BASE.replace('healthz', 'healthz?deep=1')),
      digest(`${BASE}errors: { max: 5 }`),
      digest(BASE.replace('shop.', 'staging.')),
      digest(BASE, { env: { SENTRY_PROJECT: 'quiet' } }),
    ];
    expect(new Set(await Promise.all(all)).size).toBe(7);
  });
});

test('a secret is hidden in any text, raw or encoded', () => {
  fc.assert(
    fc.property(fc.stringMatching(/^Z[!-~]{7,30}$/), fc.string(), (secret, around) => {
      const secrets = new Secrets();
      secrets.add(secret);
      const hidden = secrets.hide(`${around}${secret} ${encodeURIComponent(secret)}${around}`);
      return !hidden.includes(secret) && !hidden.includes(encodeURIComponent(secret));
    }),
  );
});

describe('a service without a tracker, a URL, or a threshold', () => {
  const base = {
    release: 'a/b@1',
    probes: [{ url: 'https://shop.example.com/' }],
    traffic: { accessLog: { path: 'a.log' } },
    tracker: false,
  };
  const load = (change, overrides) => loadConfig({ ...base, ...change }, { env: {}, overrides });

  test('needs none of what Sentry does', async () => {
    expect((await load({ tracker: 'False' })).config).toMatchObject({
      service: 'shop.example.com',
      env: 'prod',
      release: 'a/b@1',
    });
  });

  test.each([
    [{ traffic: {} }, 'traffic needs a source'],
    [{ tracker: true }, 'tracker must be false, or a map'],
    [{ tracker: { setle: '1s' } }, 'Did you mean settle?'],
    [{ probes: [] }, 'A worker with no URL needs `containers`'],
    [{ traffic: { ...base.traffic, labels: { status: false } } }, 'traffic.failWhen is required'],
    [{ compare: { erors: '1%' } }, 'Did you mean errors?'],
    [{ compare: { errors: '1' } }, 'compare.errors must be points such as 1%, or a ratio such as 2x'],
    [{ compare: { latency: '1' } }, 'compare.latency must be a ratio'],
    [
      { compare: { errors: '2%' }, errors: { budget: '1%' } },
      'errors.budget cannot be set together with compare.errors',
    ],
    [{ compare: { changed: ['/a /b /c'] } }, 'must be a route such as /api/v1/*'],
    [{ alongside: 'a/b@1' }, 'alongside must name another release'],
  ])('%j is refused', async (change, message) => {
    await expect(load(change)).rejects.toThrow(message);
  });

  test('compare: true is its defaults, and the flag keeps the settings of the file but not its budget', async () => {
    expect((await load({ compare: 'True' })).config.compare).toEqual({
      lookback: 3_600_000,
      latency: 1.5,
      changed: [],
    });
    const flag = [
      { origin: '--compare', path: ['compare'], value: true, isSwitch: true, replaces: [['errors', 'budget']] },
    ];
    const { config } = await load({ compare: { errors: '2X', latency: false }, errors: { budget: '1%' } }, flag);
    expect([config.compare.errors, config.compare.latency, config.errors.budget]).toEqual([
      { times: 2 },
      null,
      undefined,
    ]);
  });
});
