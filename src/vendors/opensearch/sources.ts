import type { Setup, Source } from '../../kit/source.js';
import { SearchApi } from './api.js';
import { pastSource } from './baseline.js';
import { canarySource } from './canary.js';
import type { OpenSearchConfig } from './config.js';
import { errorsSource } from './errors.js';

export function opensearchSources(config: OpenSearchConfig, setup: Setup): Source[] {
  const api = new SearchApi(config, setup);
  return [errorsSource(api), canarySource(api), pastSource(api)];
}
