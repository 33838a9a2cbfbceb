import type { Setup, Source } from '../../kit/source.js';
import { PathNames } from '../../kit/traffic/rows.js';
import { PrometheusApi } from './api.js';
import type { PrometheusConfig } from './config.js';
import { pastSource } from './past.js';
import type { Connection } from './scan.js';
import { runSource } from './source.js';

export function prometheusSources(config: PrometheusConfig, setup: Setup): Source[] {
  let names: PathNames | undefined;
  const api = new PrometheusApi(config, setup);
  const connection: Connection = { api, config, setup, namesFor: (policy) => (names ??= new PathNames(policy)) };
  return [runSource(connection), pastSource(connection)];
}
