// A shop that answers 200 whatever happens, so that only its tracker shows an exception.
import { createServer } from 'node:http';
import * as Sentry from '@sentry/node';
import pino from 'pino';
import { Counter, collectDefaultMetrics, register } from 'prom-client';

const { PORT, LAB_FAULT, LAB_LOG = '/dev/null', SENTRY_RELEASE } = process.env;

// Without the default integrations, no repeat of an error is dropped.
Sentry.init({ defaultIntegrations: false });
const log = pino({ base: { release: SENTRY_RELEASE } }, pino.destination(LAB_LOG));
collectDefaultMetrics();
const requests = new Counter({ name: 'http_requests_total', help: 'Requests.', labelNames: ['route', 'status_code'] });

let orders = 0;
function checkOut() {
  orders += 1;
  if (LAB_FAULT === 'exception' && orders % 20 === 1) throw new TypeError(`cart ${orders} has no total`);
  if (LAB_FAULT === 'noise' && orders % 40 === 1) throw new RangeError('the stock service timed out');
}

createServer(async ({ url }, response) => {
  const route = url.split('?')[0];
  if (route === '/metrics') return response.end(await register.metrics());
  try {
    if (route === '/checkout') checkOut();
  } catch (err) {
    log.error({ err }, 'checkout failed');
    Sentry.captureException(err);
  }
  response.statusCode = ['/healthz', '/products', '/checkout'].includes(route) ? 200 : 404;
  requests.inc({ route, status_code: response.statusCode });
  response.end('ok');
}).listen(Number(PORT), '127.0.0.1', () => {
  log.info('started');
  Sentry.captureMessage('release started', 'info');
});
