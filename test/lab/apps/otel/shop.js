// The same routes as ../otel-python/shop.py. They are reported as a framework's instrumentation does, unless LAB_BARE is set.
const { context } = require('@opentelemetry/api');
const { logs } = require('@opentelemetry/api-logs');
const { getRPCMetadata } = require('@opentelemetry/core');
const { HttpInstrumentation } = require('@opentelemetry/instrumentation-http');
const { NodeSDK } = require('@opentelemetry/sdk-node');

new NodeSDK({ instrumentations: [new HttpInstrumentation()] }).start();

// Loaded after the SDK, so that it is instrumented.
require('node:http')
  .createServer(async (request, response) => {
    const [, name, number] = request.url.split('?')[0].split('/');
    if (!process.env.LAB_BARE) getRPCMetadata(context.active()).route = number ? `/${name}/:number` : `/${name}`;
    if (name === 'log') {
      for (let count = 0; count < Number(number); count += 1)
        logs.getLogger('shop').emit({ body: 'the cart has no total' });
      await logs
        .getLoggerProvider()
        .forceFlush()
        .catch(() => {});
    }
    response.writeHead(name === 'answer' ? Number(number) : 200).end('ok');
  })
  .listen(Number(process.env.PORT), '127.0.0.1');
