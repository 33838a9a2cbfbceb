import { chromium } from 'playwright-core';
import { which } from './programs.js';
import { cleanUp } from './servers.js';

/** Closed when the file's tests are done. */
export async function launchChromium() {
  const browser = await chromium.launch({
    executablePath: which('chromium'),
    args: ['--disable-background-networking', '--disable-component-update', '--disable-quic'],
  });
  cleanUp(() => browser.close());
  return browser;
}
