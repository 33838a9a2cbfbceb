import * as Sentry from '@sentry/node';
import express from 'express';
import promBundle from 'express-prom-bundle';

const { PORT, LAB_FAULT, LAB_PATH_LABEL } = process.env;

const app = express();
app.use(promBundle(LAB_PATH_LABEL ? { includePath: true } : {}));
app.get('/healthz', (_request, response) => response.send('ok'));
app.get('/products', (_request, response) => response.send('products'));
app.get('/checkout', (_request, response) => {
  if (LAB_FAULT === 'exception') throw new TypeError('the cart has no total');
  if (LAB_FAULT === 'uncaptured') return response.status(500).send('sorry');
  response.send('paid');
});
Sentry.setupExpressErrorHandler(app);
app.listen(Number(PORT), '127.0.0.1');
