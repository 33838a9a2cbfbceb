// Asks each platform what the project's files say about the service.
import { vendorsOf } from '../../config/vendors.js';
import type { Discovery } from '../../kit/vendor.js';

export interface Found extends Omit<Discovery, 'section'> {
  /** An entry of `containers`. */
  containers: object;
}

export async function discover(folder: string, service: string | undefined): Promise<Found | undefined> {
  for (const platform of vendorsOf('platform')) {
    const found = await platform.discover?.(folder, service);
    if (found) return { origin: found.origin, url: found.url, containers: { [platform.key]: found.section } };
  }
  return undefined;
}
