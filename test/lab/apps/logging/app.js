// A shop that logs each request: in ECS with pino to the file LAB_LOG, or else through OpenTelemetry's SDK.
const { createServer } = require('node:http');
const { Counter, collectDefaultMetrics, register } = require('prom-client');

const { PORT, LAB_FAULT, LAB_LOG, LAB_VERSION } = process.env;

function ecsLogger() {
  const pino = require('pino');
  const { ecsFormat } = require('@elastic/ecs-pino-format');
  const service = { serviceName: 'shop', serviceVersion: LAB_VERSION, serviceEnvironment: 'production' };
  const logger = pino(ecsFormat(service), pino.destination(LAB_LOG));
  return { info: (message) => logger.info(message), error: (err) => logger.error({ err }, 'request failed') };
}

function otelLogger() {
  const { NodeSDK } = require('@opentelemetry/sdk-node');
  const { logs, SeverityNumber } = require('@opentelemetry/api-logs');
  new NodeSDK().start();
  const logger = logs.getLogger('shop');
  return {
    info: (body) => logger.emit({ severityNumber: SeverityNumber.INFO, body }),
    error: (exception) => logger.emit({ severityNumber: SeverityNumber.ERROR, body: 'request failed', exception }),
  };
}

const log = LAB_LOG ? ecsLogger() : otelLogger();
const requests = new Counter({ name: 'http_requests_total', help: 'Requests', labelNames: ['path', 'status'] });
collectDefaultMetrics();

function checkout() {
  if (LAB_FAULT === 'exception') throw new TypeError(`cart ${Date.now()} has no total`);
}

createServer(async ({ url }, response) => {
  if (url === '/metrics') return response.end(await register.metrics());
  if (!['/healthz', '/products', '/checkout'].includes(url)) return response.writeHead(404).end();
  try {
    if (url === '/checkout') checkout();
  } catch (error) {
    // The answer is 200 all the same, so only the log shows the error.
    log.error(error);
  }
  if (url !== '/healthz') log.info(`served ${url}`);
  requests.inc({ path: url, status: 200 });
  response.end('ok');
}).listen(Number(PORT), '127.0.0.1', () => log.info('started'));
