// The cookies of one page, its redirects and its files. The next visit starts without any, so none ties it to one instance.
import { type Cookie, parseCookie } from 'undici';

const folderOf = ({ pathname }: URL): string => pathname.replace(/\/[^/]*$/, '') || '/';

const isExpired = ({ maxAge, expires }: Cookie): boolean =>
  maxAge === undefined ? expires !== undefined && Number(expires) <= Date.now() : maxAge <= 0;

const covers = (path: string, { pathname }: URL): boolean =>
  pathname === path || pathname.startsWith(path.endsWith('/') ? path : `${path}/`);

/** For one host: a redirect to another is never followed. */
export class CookieJar {
  #cookies = new Map<string, Cookie & { path: string }>();

  get isEmpty(): boolean {
    return this.#cookies.size === 0;
  }

  keep(setCookies: string[], from: URL): void {
    for (const cookie of setCookies.flatMap((line) => parseCookie(line) ?? [])) {
      const path = cookie.path ?? folderOf(from);
      if (isExpired(cookie)) this.#cookies.delete(`${cookie.name} ${path}`);
      else this.#cookies.set(`${cookie.name} ${path}`, { ...cookie, path });
    }
  }

  /** The `Cookie` header for this URL. A cookie that the app has set replaces a configured one of that name. */
  headerFor(url: URL, configured = ''): string {
    const kept = [...this.#cookies.values()].filter(({ path }) => covers(path, url));
    const given = configured
      .split(/;\s*/)
      .filter((pair) => pair && !kept.some(({ name }) => pair.startsWith(`${name}=`)));
    return [...given, ...kept.map(({ name, value }) => `${name}=${value}`)].join('; ');
  }
}
