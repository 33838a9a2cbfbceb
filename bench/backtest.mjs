// `backtest` over a day of 1 million lines at 48 moments, and over a day with ten times as many.
// `node bench/backtest.mjs small` leaves the second out, which writes 1.6 GB.
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { measure, report, scratch } from './support.mjs';

const [START, MINUTE_MS] = [Date.parse('2025-03-04T00:00:00Z'), 60_000];
/** The day, with a baseline before its first moment. */
const MINUTES = 24 * 60 + 30;
const ROUTES = [
  'products',
  'search',
  'cart',
  'account',
  'orders',
  'reviews',
  'offers',
  'help',
  'stores',
  'lists',
].flatMap((name) => [`/${name}`, `/${name}/ID`, `/api/${name}`, `/api/${name}/ID`]);
const cwd = scratch();

/** A few routes have most of the requests, each has its own usual time and size, and 1 in 2,000 fails. */
function write(lines) {
  let state = 2025;
  const random = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
  const line = (n) => {
    const route = Math.floor(random() ** 3 * ROUTES.length);
    const msec = (START + Math.floor((n * MINUTES * MINUTE_MS) / lines)) / 1000;
    const status = random() < 0.0005 ? 500 : random() < 0.02 ? 404 : 200;
    const seconds = ((60 + 5 * route) * Math.exp(random() + random() - 1)) / 1000;
    const bytes = Math.floor(1000 * (route + 1) * (0.5 + random()));
    return `{"msec":${msec},"method":"GET","status":${status},"uri":"${ROUTES[route].replace('ID', n % 99_991)}","ua":"Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0","request_time":${seconds.toFixed(3)},"bytes":${bytes}}\n`;
  };
  const path = join(cwd, 'access.log');
  writeFileSync(path, '');
  for (let done = 0; done < lines; done += 10_000)
    appendFileSync(path, Array.from({ length: 10_000 }, (_, n) => line(done + n)).join(''));
}

async function run(...flags) {
  const began = Date.now();
  const result = await measure(['backtest', '--log', 'access.log', '--since', '25h', ...flags], { cwd });
  if (result.code !== 0) throw new Error(result.stderr);
  const seconds = (result.endedAt - began) / 1000;
  const figure = `${seconds.toFixed(1)} s (${result.cpuSeconds.toFixed(1)} s of CPU), ${result.megabytes} MB`;
  return { ...result, seconds, figure };
}

write(1_000_000);
const lines = await run('--json');
const outcomes = lines.stdout
  .trim()
  .split('\n')
  .map((text) => JSON.parse(text).outcome);
const isSmall = ({ seconds, megabytes }) => seconds < 10 && megabytes < 300;
report('1 million lines, --json', lines.figure, 'under 10 s and 300 MB', isSmall(lines));
const verified = outcomes.filter((outcome) => outcome === 'verified').length;
report('  moments', `${outcomes.length}, of which ${verified} verified`, '48', outcomes.length === 48);
const day = await run();
report('  for people, with faults', day.figure, 'under 10 s and 300 MB', isSmall(day));

if (process.argv[2] !== 'small') {
  write(10_000_000);
  const tenfold = await run();
  report(
    '10 million lines, with faults',
    tenfold.figure,
    `at most ${(10 * day.seconds).toFixed(0)} s, and under 300 MB`,
    tenfold.seconds <= 10 * day.seconds && tenfold.megabytes < 300,
  );
}
