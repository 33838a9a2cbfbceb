// A bare HTTP server under OpenTelemetry's SDK. The OTEL_ variables set up its metrics page.
const { HttpInstrumentation } = require('@opentelemetry/instrumentation-http');
const { NodeSDK } = require('@opentelemetry/sdk-node');

new NodeSDK({ instrumentations: [new HttpInstrumentation()] }).start();

// Loaded after the SDK, so that it is instrumented.
require('node:http')
  .createServer((request, response) => response.writeHead(Number(request.url.slice(1))).end())
  .listen(Number(process.env.PORT), '127.0.0.1');
