import { generateKeyPairSync } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { messageOf, UsageError } from '../kit/usage-error.js';
import { plain } from '../report/plain.js';

export async function keygenCommand(name: string): Promise<number> {
  const [secret, open] = [`${name}.key`, `${name}.pub`];
  const taken = [secret, open].find((file) => existsSync(file));
  if (taken) throw new UsageError(`${taken} exists already, and keygen never overwrites`);
  const { privateKey, publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  try {
    writeFileSync(secret, privateKey.export({ type: 'pkcs8', format: 'pem' }), { flag: 'wx', mode: 0o600 });
    writeFileSync(open, publicKey.export({ type: 'spki', format: 'pem' }), { flag: 'wx' });
  } catch (error) {
    throw new UsageError(`cannot write the keys: ${messageOf(error)}`);
  }
  process.stdout.write(
    `${plain(`${secret}  for verify --sign. Keep it out of git, and out of reach of whoever makes the claim.`)}\n${plain(`${open}  for gate --key.`)}\n`,
  );
  return 0;
}
