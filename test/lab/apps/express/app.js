import * as Sentry from '@sentry/node';
import express from 'express';
import promBundle from 'express-prom-bundle';

const { PORT, LAB_FAULT, LAB_PATH_LABEL, LAB_NOISE_EVERY, LAB_RELEASE_HEADER, SENTRY_RELEASE } = process.env;
let views = 0;

const app = express();
const buckets = process.env.LAB_BUCKETS?.split(',').map(Number);
app.use(promBundle({ ...(LAB_PATH_LABEL && { includePath: true }), ...(buckets && { buckets }) }));
app.use((_request, response, next) => {
  if (LAB_RELEASE_HEADER) response.set('x-release', SENTRY_RELEASE);
  next();
});
app.get('/healthz', (_request, response) => response.send('ok'));
if (LAB_FAULT === 'slow') app.use('/products', (_request, _response, next) => setTimeout(next, 3000));
app.get('/products', (_request, response) => {
  views += 1;
  if (views % Number(LAB_NOISE_EVERY) === 0) throw new Error('the stock service timed out');
  response.send('products');
});
app.get('/search', (_request, response) => setTimeout(() => response.send('found'), 1000));
app.get('/refund', (_request, response) => response.sendStatus(LAB_FAULT === 'refund' ? 500 : 200));
app.get('/checkout', (_request, response) => {
  if (LAB_FAULT === 'exception') throw new TypeError('the cart has no total');
  if (LAB_FAULT === 'uncaptured') return response.status(500).send('sorry');
  if (LAB_FAULT === 'signed out') return response.sendStatus(401);
  response.send('paid');
});
Sentry.setupExpressErrorHandler(app);
app.listen(Number(PORT), '127.0.0.1');
