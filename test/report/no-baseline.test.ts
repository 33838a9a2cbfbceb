import { join } from 'node:path';
import { expect, test } from 'vitest';
import { renderMetrics } from '../../src/report/metrics.js';
import { expectOutcome, Production } from '../support/production.js';

test('under `compare` with no baseline, the skipped latency spoils no count, report or gate', async () => {
  const world = await Production.open();
  world.config.compare = { errors: '20%' };
  const document = await world.verify();
  expectOutcome(document, 'verified');
  expect(document.criteria.at(-1)).toMatchObject({ id: 'latency', status: 'skipped' });
  const folder = join('.prodproof', document.run);
  const shown = async (format) => (await world.cli(['show', folder, '--format', format])).stdout;
  const text = await shown('text');
  expect(text).toMatch(/^ {2}skipped {3}latency +not compared: [a-z ]+$/m);
  expect(text).toMatch(/^ {2}All requests +– → [\d,]+ +– → 0% /m);
  expect(text).toContain('  Baseline: none\n');
  expect(await shown('junit')).toMatch(/<testsuites tests="7" failures="0" errors="0" skipped="1"/);
  expect(await renderMetrics([document])).toMatch(/outcome="verified"} 1/);
  const gate = await world.cli(['gate', join(folder, 'evidence.json'), '--allow-loopback']);
  expect(gate.stdout).toContain('result is pass, and so is every required criterion');
});
