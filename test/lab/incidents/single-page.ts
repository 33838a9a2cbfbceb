// A single-page app, as a bundler leaves it and nginx serves it. Its API is the Express app.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const OLD_BUILD = { script: '/assets/index-Dq9fLw3Z.js', styles: '/assets/index-B7xk2PqR.css' };
export const NEW_BUILD = { script: '/assets/index-C4mTz8Vb.js', styles: '/assets/index-Hn5sW1eK.css' };

/** The usual set-up: whatever is not a file gets the page, a missing script too. */
export const FALLBACK_FOR_ALL = `
  types { text/html html; text/css css; text/javascript js; }
  root www;
  location / { try_files $uri /index.html; }
  location ~ ^/(healthz|products|checkout)$ { proxy_pass http://shop; }`;
export const NO_FALLBACK_FOR_ASSETS = `${FALLBACK_FOR_ALL}
  location /assets/ { try_files $uri =404; }`;

/** Replaces all files, so those of the build before are gone. */
export function publish({ dir }, { script, styles }, { withoutScript = false } = {}) {
  const root = join(dir, 'www');
  rmSync(root, { recursive: true, force: true });
  mkdirSync(join(root, 'assets'), { recursive: true });
  const head = `<link rel="stylesheet" href="${styles}"><script type="module" src="${script}"></script>`;
  writeFileSync(join(root, 'index.html'), `<!doctype html><title>Shop</title>${head}<div id="app"></div>`);
  writeFileSync(join(root, styles), '#app { margin: 0 }\n'.repeat(200));
  if (!withoutScript) writeFileSync(join(root, script), 'fetch("/products");\n'.repeat(1000));
}

/** A visit is the page, its two files and a call of the API. One in 5 is by a tab that is still on `oldBuild`. */
export function visitsTo(build, oldBuild = build) {
  return (n) => {
    const { script, styles } = Math.floor(n / 4) % 5 === 0 ? oldBuild : build;
    return ['/', script, styles, '/products'][n % 4];
  };
}
