// A past for the real Prometheus, written with promtool.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from './programs.js';
import { scratch } from './servers.js';

export class Backfill {
  now = Math.floor(Date.now() / 1000);
  #lines = new Map();

  put(name, labels, value, ago) {
    if (!this.#lines.has(name)) this.#lines.set(name, []);
    this.#lines.get(name).push(`${name}{${labels}} ${value} ${this.now - ago}\n`);
  }

  /** Scrapes a target from `from` seconds ago to `until`. `page(ago, put)` gives its series. */
  scrape(target, { from, until = 0, every = 15, pushed = false }, page) {
    for (let ago = from; ago >= until; ago -= every) {
      if (!pushed) this.put('up', target, 1, ago);
      page(ago, (name, labels, value) => this.put(name, labels ? `${target},${labels}` : target, value, ago));
    }
  }

  /** Returns the folder of the blocks. */
  async write() {
    const [file, data] = [join(scratch(), 'samples.om'), scratch()];
    writeFileSync(file, `${[...this.#lines.values()].flat().join('')}# EOF\n`);
    await run('promtool', ['tsdb', 'create-blocks-from', 'openmetrics', file, data]);
    return data;
  }
}
