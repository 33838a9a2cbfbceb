// Stand-ins for Filebeat and for OpenTelemetry's Collector, neither of which can be installed here.
import { existsSync, readFileSync } from 'node:fs';
import { json as readJson } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { store } from '../../support/opensearch.js';
import { json, listen } from '../../support/servers.js';

/** Stores each line of a file as it is. */
export function shipFile(file, url, index) {
  const shipper = { dropping: false, stop };
  let [shipped, stopped] = [0, false];
  const shipping = (async () => {
    for (; !stopped; await sleep(300)) {
      const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(shipped, -1) : [];
      shipped += lines.length;
      if (lines.length > 0 && !shipper.dropping)
        await store(
          url,
          index,
          lines.map((line) => JSON.parse(line)),
        );
    }
  })();
  async function stop() {
    stopped = true;
    await shipping;
  }
  return shipper;
}

const mapOf = (attributes = []) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

/** The shape of the Collector's exporter for OpenSearch. */
const documentOf = (resource, record) => ({
  '@timestamp': new Date(Number(BigInt(record.timeUnixNano) / 1_000_000n)).toISOString(),
  body: record.body.stringValue,
  severity: { text: record.severityText, number: record.severityNumber },
  attributes: mapOf(record.attributes),
  resource,
});

/** Takes OTLP/HTTP as JSON. `overwrite` are attributes that it sets on every resource. */
export async function collect(url, index, overwrite = {}) {
  const collector = { dropping: false, headers: [] };
  const server = await listen(async (request, response) => {
    if (request.url !== '/v1/logs') return json(response, {}, 404);
    collector.headers.push(request.headers);
    const { resourceLogs = [] } = await readJson(request).catch(() => ({}));
    const documents = resourceLogs.flatMap(({ resource, scopeLogs }) =>
      scopeLogs
        .flatMap(({ logRecords }) => logRecords)
        .map((record) => documentOf({ ...mapOf(resource.attributes), ...overwrite }, record)),
    );
    if (documents.length > 0 && !collector.dropping) await store(url, index, documents);
    json(response, {});
  });
  return Object.assign(collector, { url: server.url, stop: server.close });
}
