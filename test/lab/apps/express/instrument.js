import * as Sentry from '@sentry/node';

const flushMs = Number(process.env.LAB_FLUSH_MS);
const shortTimers = {
  clientReportFlushInterval: flushMs,
  integrations: [Sentry.httpIntegration({ sessionFlushingDelayMS: flushMs })],
};

Sentry.init(flushMs ? shortTimers : {});
