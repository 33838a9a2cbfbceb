// A run's signature: an in-toto statement, in a DSSE envelope, in a Sigstore bundle. cosign verifies that with a plain key.
import { createHash, createPrivateKey, createPublicKey, type KeyObject, sign, verify } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Criterion } from '../core/document.js';
import { checkEvidenceOf } from '../core/evidence.js';
import { jsonOf } from '../kit/json.js';
import { MB, readText } from '../kit/text-input.js';
import { UsageError } from '../kit/usage-error.js';
import { ATTESTATION, OBSERVATIONS } from './layout.js';
import { readJson } from './stored-run.js';

export const PREDICATE_TYPE = 'urn:prodproof:verification:v1';
const PAYLOAD_TYPE = 'application/vnd.in-toto+json';

export const bundleShape = z.object({
  dsseEnvelope: z.object({
    payloadType: z.literal(PAYLOAD_TYPE),
    payload: z.string(),
    signatures: z.array(z.object({ sig: z.string() })),
  }),
});

const statementShape = z.object({
  subject: z.array(z.object({ name: z.string(), digest: z.object({ sha256: z.string() }) })),
  predicateType: z.literal(PREDICATE_TYPE),
  predicate: z.unknown(),
});

export type Statement = z.output<typeof statementShape>;

/** DSSE's pre-authentication encoding. Its lengths are in bytes. */
const signedBytes = (payload: Buffer): Buffer =>
  Buffer.concat([Buffer.from(`DSSEv1 ${PAYLOAD_TYPE.length} ${PAYLOAD_TYPE} ${payload.length} `), payload]);

const digestFor = (key: KeyObject): string | null => (key.asymmetricKeyType === 'ed25519' ? null : 'sha256');

export async function readKey(file: string, kind: 'private' | 'public'): Promise<KeyObject> {
  const pem = await readText(file, MB);
  try {
    const key = kind === 'private' ? createPrivateKey(pem) : createPublicKey(pem);
    if (['ec', 'ed25519', 'rsa'].includes(key.asymmetricKeyType ?? '')) return key;
  } catch {
    // OpenSSL's own words do not say what is wanted, and the message below does.
  }
  throw new UsageError(
    `${file} is no ${kind} key: it must be an unencrypted PEM of an ECDSA, Ed25519 or RSA key, as \`prodproof keygen\` writes`,
  );
}

async function sha256Of(file: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash);
  return hash.digest('hex');
}

/** The predicate is the document itself, so that a copy in a pull request can be checked without its files. */
export async function attest(document: object, files: string[], key: KeyObject): Promise<object> {
  const subject = await Promise.all(
    files.map(async (file) => ({ name: basename(file), digest: { sha256: await sha256Of(file) } })),
  );
  const payload = Buffer.from(
    JSON.stringify({
      _type: 'https://in-toto.io/Statement/v1',
      subject,
      predicateType: PREDICATE_TYPE,
      predicate: document,
    }),
  );
  const hint = createHash('sha256')
    .update(createPublicKey(key).export({ type: 'spki', format: 'der' }))
    .digest('base64');
  // cosign rejects a signature that has a keyid of our own choosing, so it has none.
  const signatures = [{ sig: sign(digestFor(key), signedBytes(payload), key).toString('base64') }];
  return {
    mediaType: 'application/vnd.dev.sigstore.bundle.v0.3+json',
    verificationMaterial: { publicKey: { hint } },
    dsseEnvelope: { payloadType: PAYLOAD_TYPE, payload: payload.toString('base64'), signatures },
  };
}

/** The statement, if `key` signed this very bundle. */
function openBundle(bundle: unknown, key: KeyObject): Statement | undefined {
  const envelope = bundleShape.safeParse(bundle).data?.dsseEnvelope;
  const payload = Buffer.from(envelope?.payload ?? '', 'base64');
  const signed = envelope?.signatures.some(({ sig }) =>
    verify(digestFor(key), signedBytes(payload), key, Buffer.from(sig, 'base64')),
  );
  return signed ? statementShape.safeParse(jsonOf(String(payload))).data : undefined;
}

// Whether a record, and the files of its run, are as they were signed.

export interface Signed {
  /** The document as it was read, and its file if it has one. */
  data: unknown;
  file?: string;
  criteria: Pick<Criterion, 'id' | 'evidence'>[];
  /** Signatures that came with it. The default is the one beside its file. */
  bundles?: unknown[];
}

/** The attachments that a record names, each with its hash. */
export const attachmentsOf = (criteria: Signed['criteria']): [name: string, sha256: string][] =>
  criteria.flatMap((one) => checkEvidenceOf(one)?.attachments ?? []).map(({ file, sha256 }) => [file, sha256]);

/** Undefined if the signature holds. */
export async function signatureProblem(
  { data, file, criteria, bundles }: Signed,
  key: KeyObject,
): Promise<string | undefined> {
  const beside = file && join(dirname(file), ATTESTATION);
  const offered = bundles ?? (beside && existsSync(beside) ? [await readJson(beside)] : []);
  if (offered.length === 0) return `the record is not signed: no ${ATTESTATION} came with it`;
  const statements = offered.flatMap((bundle) => openBundle(bundle, key) ?? []);
  if (statements.length === 0) return 'the signature is not by this key';
  const statement = statements.find(({ predicate }) => isDeepStrictEqual(predicate, data));
  if (!statement) return 'the record is not the one that was signed';
  if (!file) return undefined;
  const signed = statement.subject.map(({ name, digest }): [string, string] => [
    name === OBSERVATIONS ? name : basename(file),
    digest.sha256,
  ]);
  for (const [name, sha256] of [...signed, ...attachmentsOf(criteria)]) {
    const found = await sha256Of(join(dirname(file), name)).catch(() => null);
    if (found !== sha256) return `${name} ${found === null ? 'is missing' : 'has changed since it was signed'}`;
  }
  return undefined;
}
