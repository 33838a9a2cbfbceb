// Asks each platform what the project's files say about the service.
import { vendorsOf } from '../../config/vendors.js';
import type { Environment } from '../../kit/environment.js';
import type { Discovery } from '../../kit/vendor.js';
import { type Hints, isHelper, likelyApps } from './choose.js';

export interface Found extends Discovery {
  /** An entry of `containers`. */
  containers: object;
}

/** The app, or the services that are equally likely to be it. */
export async function discover(folder: string, env: Environment, hints: Hints): Promise<Found[]> {
  const platforms = await Promise.all(
    vendorsOf('platform').map(async (platform) => {
      const services = (await platform.discover?.(folder, env)) ?? [];
      return services.map((one) => ({ ...one, containers: { [platform.key]: one.section } }));
    }),
  );
  // A Compose file may hold only the database for development, beside the manifests that deploy the app.
  const services =
    platforms.find((all) => all.some(({ name }) => name === hints.names[0])) ??
    platforms.find((all) => !all.every(isHelper)) ??
    platforms.flat();
  return likelyApps(services, hints);
}

/** A database alone is no app: it is offered, and not taken. */
export function theApp(found: Found[], { names }: Hints): Found | undefined {
  const [only] = found;
  return only && found.length === 1 && (!isHelper(only) || names.includes(only.name)) ? only : undefined;
}
