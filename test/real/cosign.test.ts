import { generateKeyPairSync } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PREDICATE_TYPE } from '../../src/store/attestation.js';
import { Production } from '../support/production.js';
import { run } from '../support/programs.js';

test.each(['keygen', 'ed25519'])(
  'cosign accepts a run signed with a key from %s, and refuses a changed file',
  async (kind) => {
    const world = await Production.open();
    await world.cli(['keygen']);
    if (kind === 'ed25519') {
      const { privateKey, publicKey } = generateKeyPairSync(kind);
      writeFileSync(join(world.dir, 'prodproof.key'), privateKey.export({ type: 'pkcs8', format: 'pem' }));
      writeFileSync(join(world.dir, 'prodproof.pub'), publicKey.export({ type: 'spki', format: 'pem' }));
    }
    const cwd = join(
      world.out,
      JSON.parse((await world.cli(['verify', '--sign', 'prodproof.key', '--json', '--task', 'café ✓'])).stdout).run,
    );
    const flags = [
      '--key',
      join(world.dir, 'prodproof.pub'),
      '--insecure-ignore-tlog',
      '--type',
      PREDICATE_TYPE,
      '--bundle',
      'attestation.sigstore.json',
    ];
    const cosign = (file) => run('cosign', ['verify-blob-attestation', ...flags, file], { cwd });
    for (const file of ['evidence.json', 'observations.jsonl'])
      expect((await cosign(file)).stderr).toContain('Verified OK');
    writeFileSync(join(cwd, 'evidence.json'), ' ', { flag: 'a' });
    await expect(cosign('evidence.json')).rejects.toThrow('digest');
  },
);
