import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';

export const CERT_FILE = resolve('test/fixtures/tls/cert.pem');
export const TLS = { cert: readFileSync(CERT_FILE), key: readFileSync('test/fixtures/tls/key.pem') };
