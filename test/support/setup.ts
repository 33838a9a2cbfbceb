import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll } from 'vitest';

fc.configureGlobal({ seed: 20261225, numRuns: 200 });

// Each test file gets a temporary folder of its own, and no way to a real Sentry, engine or cluster.
const scratch = mkdtempSync(join(tmpdir(), 'prodproof-test-'));
Object.assign(process.env, {
  PRODPROOF_SCRATCH: scratch,
  SENTRY_URL: 'http://127.0.0.1:1',
  DOCKER_HOST: `unix://${scratch}/no.sock`,
  KUBECONFIG: join(scratch, 'no-kubeconfig'),
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));
