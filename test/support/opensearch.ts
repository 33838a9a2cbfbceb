// A real OpenSearch on loopback, with one node and no plugins.
import { chmodSync, cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { daemon, run } from './programs.js';
import { cleanUp, freePort } from './servers.js';

const PREFIX = resolve('test/lab/.tools/opensearch');
const NOBODY = 65534;
const START_MS = 240_000;

/** It refuses to run as root, and another user may not be let into the checkout. So it runs from a linked copy. */
async function install(dir) {
  const copy = join(dir, 'prefix');
  await run('cp', ['-al', PREFIX, copy]).catch(() => run('cp', ['-a', '--remove-destination', '-T', PREFIX, copy]));
  const home = join(copy, 'libexec/opensearch');
  mkdirSync(join(home, 'plugins'), { recursive: true });
  return { home, java: join(copy, 'lib/jvm') };
}

async function configure(home, work, port) {
  cpSync(join(home, 'config'), join(work, 'config'), { recursive: true });
  const options = join(work, 'config/jvm.options');
  writeFileSync(options, readFileSync(options, 'utf8').replace(/^.*(gc\.log|-XX:\+UseG1GC).*$/gm, ''));
  const settings = {
    'discovery.type': 'single-node',
    'network.host': '127.0.0.1',
    'http.port': port,
    'transport.port': await freePort(),
    'path.data': join(work, 'data'),
    'path.logs': join(work, 'logs'),
    'cluster.routing.allocation.disk.threshold_enabled': false,
  };
  writeFileSync(join(work, 'config/opensearch.yml'), JSON.stringify(settings));
}

/** Returns its URL. It is stopped when the file's tests are done. */
export async function startOpenSearch() {
  const dir = mkdtempSync(join(tmpdir(), 'prodproof-opensearch-'));
  cleanUp(() => rmSync(dir, { recursive: true, force: true }));
  chmodSync(dir, 0o755);
  const [{ home, java }, work, port] = [await install(dir), join(dir, 'work'), await freePort()];
  await configure(home, work, port);
  const isRoot = process.getuid() === 0;
  if (isRoot) await run('chown', ['-R', `${NOBODY}:${NOBODY}`, work]);
  const url = `http://127.0.0.1:${port}`;
  await daemon(
    'env',
    [
      ...[`JAVA_HOME=${java}`, `OPENSEARCH_PATH_CONF=${join(work, 'config')}`, `OPENSEARCH_TMPDIR=${work}`],
      // The last two flags only make the JVM start with less work.
      'OPENSEARCH_JAVA_OPTS=-Xms512m -Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC',
      ...(isRoot ? ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'] : []),
      join(home, 'bin/opensearch'),
    ],
    async () => (await fetch(`${url}/_cluster/health?wait_for_status=yellow&timeout=1s`)).ok,
    { limitMs: START_MS },
  );
  return url;
}

/** One call of its API. `body` is JSON, or a list of lines for `_bulk`. */
export async function call(url, method, body) {
  const text = Array.isArray(body) ? body.map((line) => `${JSON.stringify(line)}\n`).join('') : JSON.stringify(body);
  const answer = await fetch(url, { method, headers: { 'content-type': 'application/json' }, body: text });
  const result = await answer.json();
  if (!answer.ok || result.errors) throw new Error(`${method} ${url}: ${JSON.stringify(result).slice(0, 1000)}`);
  return result;
}

/** Stores records, and returns once they can be searched. */
export const store = (url, index, records) =>
  call(
    `${url}/${index}/_bulk?refresh=true`,
    'POST',
    records.flatMap((record) => [{ create: {} }, record]),
  );
