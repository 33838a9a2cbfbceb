// The names of what a run leaves under --out.
export const DEFAULT_OUT = '.prodproof';
export const LEDGER = 'ledger.jsonl';
export const FALSIFIED = 'falsified.jsonl';
export const UNRECORDED = 'unrecorded';
export const REQUESTS = '.requests';
export const OBSERVATIONS = 'observations.jsonl';
export const ATTESTATION = 'attestation.sigstore.json';
export const PROGRESS = 'progress.json';
export const AFTER_LOG = 'after.log';
export const EVIDENCE = 'evidence.json';
export const GAP_REPORT = 'gap-report.json';

export const documentName = (outcome: string): string => (outcome === 'verified' ? EVIDENCE : GAP_REPORT);
