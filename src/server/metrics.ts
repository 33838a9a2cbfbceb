// The server's own metrics, and the gauges of `verify --metrics` for the last verdict of each service.
import { Counter, Gauge, Registry } from 'prom-client';
import { OUTCOMES, type ProofDocument } from '../core/document.js';
import { renderMetrics } from '../report/metrics.js';
import type { Reply } from './http.js';
import type { Settings } from './settings.js';

export class ServerMetrics {
  #registry = new Registry();
  #lastOfService = new Map<string, ProofDocument>();
  #verdicts: Counter;
  #refusals: Counter;

  constructor({ configs, mostRuns }: Settings, runsUnderWay: () => number) {
    const registers = [this.#registry];
    const gauge = (name: string, help: string, value: () => number): Gauge =>
      new Gauge({
        ...{ name, help, registers },
        collect() {
          this.set(value());
        },
      });
    const counter = (name: string, help: string, ...labelNames: string[]): Counter =>
      new Counter({ name, help, labelNames, registers });
    gauge('prodproof_runs_under_way', 'Runs that this server has now.', runsUnderWay);
    gauge('prodproof_runs_limit', 'The most runs that it starts at once.', () => mostRuns);
    gauge('process_resident_memory_bytes', 'Resident memory size in bytes.', () => process.memoryUsage.rss());
    this.#verdicts = counter('prodproof_verdicts_total', 'Verdicts since the server started.', 'service', 'outcome');
    this.#refusals = counter('prodproof_refusals_total', 'Requests that were turned down, by HTTP status.', 'code');
    // A series that first appears at 1 shows no increase.
    for (const service of configs.keys()) for (const outcome of OUTCOMES) this.#verdicts.inc({ service, outcome }, 0);
  }

  noteVerdict(document: ProofDocument): void {
    const { service, outcome } = document;
    this.#verdicts.inc({ service, outcome });
    this.#lastOfService.set(service, document);
  }

  noteRefusal(code: number): void {
    this.#refusals.inc({ code });
  }

  async reply(): Promise<Reply> {
    const parts = [await this.#registry.metrics(), await renderMetrics([...this.#lastOfService.values()])];
    return { status: 200, headers: { 'content-type': this.#registry.contentType }, body: parts.join('\n') };
  }
}
