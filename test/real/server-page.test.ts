import { beforeAll, expect, test } from 'vitest';
import { launchChromium } from '../support/browser.js';
import { RELEASE } from '../support/production.js';
import { quietProduction, startServer, TOKEN } from '../support/serving.js';

const MARKUP = '</title><img src=x onerror="alert(1)"><script>1</script>';

let browser;
beforeAll(async () => {
  browser = await launchChromium();
});

async function open(server, password, options) {
  const page = await browser.newPage({ httpCredentials: { username: 'anyone', password }, ...options });
  const trouble = [];
  page.on('request', (request) => request.isNavigationRequest() || trouble.push(request.url()));
  page.on('console', (message) => trouble.push(message.text()));
  return Object.assign(page, { trouble, status: (await page.goto(server.url)).status() });
}

test('with the token as its password, a browser follows a run from its progress to its report', async () => {
  const world = await quietProduction();
  const server = await startServer(world);
  await server.post();
  world.serve('/checkout', 200, 12);
  const stranger = await open(server, 'a guess');
  expect([stranger.status, (await stranger.content()).includes(RELEASE)]).toEqual([401, false]);

  const page = await open(server, TOKEN);
  // The page loads itself again, with no script.
  await page.locator('section.running', { hasText: 'traffic 12/20' }).waitFor();
  world.serve('/checkout', 200, 8);
  await page.locator('section.verified').getByRole('link', { name: RELEASE }).click();
  await page.locator('h1', { hasText: `VERIFIED: ${RELEASE} works in prod` }).waitFor();
  expect(await page.locator('svg .name').allTextContents()).toContain('Real requests');
  expect(page.trouble).toEqual([]);
  await server.stop();
});

test('outside text stays text, and fits a dark phone and a light desk', async () => {
  const world = await quietProduction((one) => {
    delete one.config.probes[0].release;
    one.config.errors = { failOnNew: true };
  });
  const server = await startServer(world);
  const release = `<b>${'long'.repeat(40)}`;
  world.error({ title: MARKUP, release });
  await server.verdict((await server.post({ release })).id);
  await server.post({ release: '<img src=x>' });
  const backgrounds = [];
  for (const [colorScheme, width] of [
    ['dark', 360],
    ['light', 1200],
  ]) {
    const page = await open(server, TOKEN, { colorScheme, viewport: { width, height: 700 } });
    expect(await page.locator('section.running h3').textContent()).toContain('<img src=x>');
    expect(await page.locator('section.failed').textContent()).toContain(release);
    expect(await page.locator('img, script, b').count()).toBe(0);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(width);
    backgrounds.push(await page.evaluate('getComputedStyle(document.body).backgroundColor'));
    await page.getByRole('link').click();
    expect(await page.locator('a[href*="/issues/1/"]').textContent()).toContain(MARKUP);
    expect([await page.locator('img, script').count(), page.trouble]).toEqual([0, []]);
  }
  expect(backgrounds[0]).not.toBe(backgrounds[1]);
  await server.stop();
});
