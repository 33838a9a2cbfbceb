import { randomBytes } from 'node:crypto';

/** `OK`: it was seen to go red. `FAKE`: it passes anyway. `BROKEN`: as it is, it could never pass. */
export interface Trial {
  mark: 'OK' | 'FAKE' | 'BROKEN' | 'n/a';
  topic: string;
  text: string;
  next?: string;
}

/** A name that nothing has. */
export const nonsense = (separator = '-'): string =>
  ['prodproof', 'falsify', randomBytes(4).toString('hex')].join(separator);
