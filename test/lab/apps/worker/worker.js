// Takes jobs from a BullMQ queue, and counts them by result.
import { createServer } from 'node:http';
import { Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { Counter, collectDefaultMetrics, register } from 'prom-client';

const { PORT, REDIS_PORT, LAB_QUEUE, LAB_FAULT } = process.env;
const JOBS_BEFORE_CRASH = 60;

if (LAB_FAULT === 'no start') process.exit(1);
collectDefaultMetrics();
const jobs = new Counter({ name: 'mail_jobs_total', help: 'Jobs by result.', labelNames: ['queue', 'result'] });

let taken = 0;
async function sendMail() {
  taken += 1;
  if (LAB_FAULT === 'failing jobs' && taken % 3 === 0) throw new Error('the template is missing');
  if (LAB_FAULT === 'crash' && taken >= JOBS_BEFORE_CRASH) process.exit(3);
}

const connection = new Redis({ host: '127.0.0.1', port: Number(REDIS_PORT), maxRetriesPerRequest: null });
new Worker(LAB_QUEUE, sendMail, { connection })
  .on('completed', () => jobs.inc({ queue: 'mail', result: 'completed' }))
  .on('failed', () => jobs.inc({ queue: 'mail', result: 'failed' }));

createServer(async (_request, response) => response.end(await register.metrics())).listen(Number(PORT), '127.0.0.1');
