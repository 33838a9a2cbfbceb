import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { claimsDone, findClaim } from '../../src/agents/hook/claims.js';
import { subjectsOf } from '../../src/agents/hook/subjects.js';

const KNOWN = { services: ['shop', 'billing'], releaseNames: ['shop'], isDependency: (name) => name === 'zod' };
const subjectsIn = (text) => subjectsOf(findClaim(text), KNOWN);

test('every tuning message is judged as it is labelled', () => {
  const messages = readFileSync('test/fixtures/claims/tuning.jsonl', 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(messages.filter(({ claim, text }) => (findClaim(text) !== null) !== claim)).toEqual([]);
});

test.each([
  ['Bumped express@5.1.0, and it works in prod.', [{}]],
  ['Deployed the express@5.1.0 upgrade. Prod is healthy.', [{}]],
  ['Upgraded to express@5.1.0 and deployed shop@2.0.0. Prod is healthy.', [{ release: 'shop@2.0.0' }]],
  ['shop@2.0.0 works in prod with express@5.1.0.', [{ release: 'shop@2.0.0' }]],
  ['I bumped express from 4.19.2 to 5.1.0, and prod is healthy.', [{}]],
  ['zod@4.1.0 works in prod.', [{}]],
  ['Prod is healthy on Node 22.12.0.', [{}]],
  ['Deployed with ssh deploy@10.0.0.7. Prod is healthy.', [{}]],
  ['Upgraded to shop@2.1.0, which works in prod.', [{ release: 'shop@2.1.0' }]],
  ['Updated the config, and api@1.0.0 works in prod.', [{ release: 'api@1.0.0' }]],
  ['shop 2.1.0 works in prod.', [{ release: '2.1.0', service: 'shop' }]],
  ['Billing works in prod.', [{ service: 'billing' }]],
  ['The search service is healthy in production.', [{ service: 'search' }]],
  ['Deployed mail-worker to prod. Everything works.', [{ service: 'mail-worker' }]],
  ['Checkout works in prod.', [{}]],
  ['The production service is healthy.', [{}]],
  ['shop works in prod with the new billing client.', [{ service: 'shop' }]],
  ['shop works in prod, but billing is not verified.', [{ service: 'shop' }]],
])('"%s" is about %j', (text, targets) => {
  expect(subjectsIn(text).targets).toEqual(targets);
});

test.each([
  ['`POST /refund` works in prod.', ['/refund']],
  ['/cart and /orders/:id work in prod.', ['/cart', '/orders/:id']],
  ['It works in prod after the change to /etc/nginx and src/cart.ts, but /refund is not verified.', []],
])('"%s" names the routes %j', (text, routes) => {
  expect(subjectsIn(text).routes).toEqual(routes);
});

test('whatever stands around a claim, the names that it gives are safe to repeat', () => {
  fc.assert(
    fc.property(fc.string(), (text) => {
      const { targets, routes } = subjectsIn(`It works in prod.\nDeployed ${text}@1${text} /${text} to prod`);
      return [...targets.flatMap(Object.values), ...routes].every((name) => /^[\w.+@/:{}-]+$/.test(name));
    }),
  );
});

test.each([
  ['Done, all tests pass.', true],
  ['Done.', true],
  ['I renamed it. All 42 tests are green, and no tests fail.', true],
  ['The refactor is complete and ready for review.', true],
  ['Done, but I have not run the tests.', false],
  ['Lint passes. Two tests still fail.', false],
  ['Once the tests pass, I will open a PR.', false],
  ['Do the tests pass on your machine?', false],
  ['The function returns a new array.', false],
])('"%s" claims that the work is done: %s', (text, isClaim) => {
  expect(claimsDone(text)).toBe(isClaim);
});
