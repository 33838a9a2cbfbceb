import { createRequire } from 'node:module';
import * as Sentry from '@sentry/node';
import express from 'express';
import promBundle from 'express-prom-bundle';

const { PORT, LAB_FAULT, LAB_PATH_LABEL, LAB_NOISE_EVERY, LAB_RELEASE_HEADER, SENTRY_RELEASE } = process.env;
const { LAB_WAIT_MS, LAB_REDIS_PORT, LAB_REDIS_TIMEOUT_MS, LAB_GOOD_FOR_MS, LAB_GOOD_ORDERS } = process.env;
const PRODUCTS = '<li>A product, and what it costs</li>'.repeat(40);
let views = 0;
let orders = 0;
let firstOrderAt;

function openDatabase() {
  // One copy of the client serves this app and the worker.
  const { Redis } = createRequire(new URL('../worker/', import.meta.url))('ioredis');
  const commandTimeout = LAB_REDIS_TIMEOUT_MS && Number(LAB_REDIS_TIMEOUT_MS);
  return new Redis({ host: '127.0.0.1', port: Number(LAB_REDIS_PORT), commandTimeout });
}
const database = LAB_REDIS_PORT && openDatabase();

const app = express();
const buckets = process.env.LAB_BUCKETS?.split(',').map(Number);
app.use(promBundle({ ...(LAB_PATH_LABEL && { includePath: true }), ...(buckets && { buckets }) }));
app.use((_request, response, next) => {
  if (LAB_RELEASE_HEADER) response.set('x-release', SENTRY_RELEASE);
  next();
});
app.get('/healthz', (_request, response) => response.send('ok'));
if (LAB_WAIT_MS) app.use((_request, _response, next) => setTimeout(next, Number(LAB_WAIT_MS)));
app.get('/login', (_request, response) => response.send('Please sign in.'));
if (LAB_FAULT === 'login loop') app.use((_request, response) => response.redirect('/login'));
if (database) app.use('/checkout', (_request, _response, next) => database.incr('orders').then(() => next(), next));
if (LAB_FAULT === 'slow') app.use('/products', (_request, _response, next) => setTimeout(next, 3000));
app.get('/products', (_request, response) => {
  views += 1;
  if (views % Number(LAB_NOISE_EVERY) === 0) throw new Error('the stock service timed out');
  response.send(LAB_FAULT === 'empty' ? '' : PRODUCTS);
});
app.get('/search', (_request, response) => setTimeout(() => response.send('found'), 1000));
app.get('/refund', (_request, response) => response.sendStatus(LAB_FAULT === 'refund' ? 500 : 200));
app.get('/checkout', (_request, response) => {
  if (LAB_FAULT === 'exception') throw new TypeError('the cart has no total');
  if (LAB_FAULT === 'uncaptured') return response.status(500).send('sorry');
  firstOrderAt ??= Date.now();
  orders += 1;
  const isLate = Date.now() - firstOrderAt > Number(LAB_GOOD_FOR_MS) && orders > Number(LAB_GOOD_ORDERS);
  if (isLate) return response.status(500).send('sorry');
  if (LAB_FAULT === 'signed out') return response.sendStatus(401);
  response.send('paid');
});
Sentry.setupExpressErrorHandler(app);
app.listen(Number(PORT), '127.0.0.1');
