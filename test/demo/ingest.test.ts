import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { ingest } from '../../src/demo/ingest.js';
import { Tracker } from '../../src/demo/tracker.js';

const AT = '2026-12-25T11:16:00.000Z';
const TAGS = { release: 'shop@2.0.0', environment: 'production' };
const envelope = (type, item) => `{}\n${JSON.stringify({ type })}\n${JSON.stringify(item)}`;

function rowsOf(body, encoding) {
  const tracker = new Tracker();
  ingest(tracker, Buffer.from(body), encoding);
  return tracker.rows;
}

test.each([
  ['gzip', gzipSync],
  ['deflate', deflateSync],
  ['br', brotliCompressSync],
])('an envelope in %s is read', (encoding, compress) => {
  expect(rowsOf(compress(envelope('event', { message: 'hello' })), encoding).errors).toMatchObject([
    { title: 'hello' },
  ]);
});

test('an item with a length may hold newlines and need not be JSON', () => {
  const body = '{}\n{"type":"attachment","length":4}\né\n{\n{"type":"event","length":16}\n{"message":\n"a"}\n';
  expect(rowsOf(body).errors).toMatchObject([{ title: 'a' }]);
});

test.each([
  [{ exception: { values: [{ type: 'Cause' }, { type: 'TypeError', value: 'no total' }] } }, 'TypeError: no total'],
  [{ exception: [{ type: 'runtime.Error', value: 'nil map' }] }, 'runtime.Error: nil map'],
  [{ message: { formatted: 'release started' } }, 'release started'],
  [{ logentry: { message: 'lost %s' } }, 'lost %s'],
])('the event %j is an error with the title %s', (event, title) => {
  expect(rowsOf(envelope('event', { ...event, timestamp: AT })).errors).toMatchObject([
    { title, level: 'error', at: Date.parse(AT) },
  ]);
});

test.each([
  [{ status: 'ok' }, []],
  [{ status: 'exited' }, ['healthy']],
  [{ status: 'exited', errors: 1 }, ['errored']],
  [{ status: 'crashed', errors: 1 }, ['crashed']],
])('the session %j counts as %j', (session, statuses) => {
  const { sessions } = rowsOf(envelope('session', { ...session, started: AT, attrs: TAGS }));
  expect(sessions.map((row) => row['session.status'])).toEqual(statuses);
});

test('streamed spans, transactions and logs carry their tags', () => {
  const attributes = {
    'sentry.release': { value: TAGS.release },
    'sentry.environment': { value: TAGS.environment },
    'sentry.op': { value: 'http.server' },
    'http.response.status_code': { value: 500 },
  };
  const trace = { op: 'http.server', data: { 'http.response.status_code': 500 } };
  const root = [{ ...TAGS, is_transaction: true, 'span.op': 'http.server', 'http.response_status_code': 500 }];
  expect(rowsOf(envelope('span', { items: [{ is_segment: true, attributes }] })).spans).toMatchObject(root);
  expect(rowsOf(envelope('transaction', { ...TAGS, contexts: { trace } })).spans).toMatchObject(root);
  expect(rowsOf(envelope('log', { items: [{ attributes }] })).logs).toMatchObject([TAGS]);
});
