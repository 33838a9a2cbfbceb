// `tracker: false`: errors are seen only as failed requests.
import { z } from 'zod';
import type { Tracker } from '../kit/vendor.js';

/** What `tracker: false` stands for. Nothing arrives late, so nothing has to settle. */
export const TRACKER_OFF = { off: true, canary: false, settle: 0, acceptLoss: [] as string[] };

export const NO_TRACKER: Tracker = {
  key: 'off',
  slot: 'tracker',
  schema: z.literal(true),
  variables: {},
  secrets: { variables: [], keys: [] },
  required: [],
  identify: () => ({ environment: 'production' }),
  advice: {
    releaseSetting: 'release',
    environmentSetting: 'env',
    announceRelease:
      "Let something name the release: a probe's `release`, an `image` in `containers`, or a release label on requests.",
  },
  open: async () => [],
  diagnose: async () => ({
    lines: [
      { level: 'ok', topic: 'tracker', text: 'there is no tracker, so errors that fail no request will not be seen' },
    ],
  }),
  init: { flags: {}, steps: () => [] },
};
