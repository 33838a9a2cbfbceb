import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, expect, test } from 'vitest';
import { SCENARIO_NAMES, SCENARIOS } from '../../src/demo/scenarios.js';
import { launchChromium } from '../support/browser.js';
import { Production } from '../support/production.js';
import { cli } from '../support/servers.js';

let browser;
beforeAll(async () => {
  browser = await launchChromium();
});

async function open(folder, options) {
  const page = await browser.newPage({ offline: true, ...options });
  const trouble = [];
  page.on('request', (request) => request.isNavigationRequest() || trouble.push(request.url()));
  page.on('console', (message) => trouble.push(message.text()));
  await page.goto(pathToFileURL(join(folder, 'page.html')).href);
  return Object.assign(page, { trouble });
}

test.each(SCENARIO_NAMES)('the page of demo %s, offline, on a dark phone and a light desk', async (scenario) => {
  const { cwd, stdout } = await cli(['demo', scenario, '--html', 'page.html', '--json']);
  const backgrounds = [];
  for (const [colorScheme, width] of [
    ['dark', 360],
    ['light', 1200],
  ]) {
    const page = await open(cwd, { colorScheme, viewport: { width, height: 700 } });
    expect(await page.textContent('h1')).toContain(JSON.parse(stdout).outcome.toUpperCase());
    expect((await page.textContent('header')).includes('Next:')).toBe(
      !['healthy', 'noisy', 'cold-start'].includes(scenario),
    );
    if (SCENARIOS[scenario].hasPast) expect(await page.locator('svg.rates, table.comparison').count()).toBe(2);
    expect((await page.locator('svg.rates', { hasText: 'Baseline' }).count()) > 0).toBe(
      'hasPast' in SCENARIOS[scenario],
    );
    if (scenario === 'cold-start')
      expect(await page.locator('svg.rates .band-name').allTextContents()).toEqual(['warm-up']);
    if (scenario === 'broken-route')
      expect(await page.locator('.bad svg.change .fault').first().isVisible()).toBe(true);
    expect(await page.locator('svg .name').allTextContents()).toEqual([
      'Probes',
      'Containers',
      'Real requests',
      'Release tag',
      'Test event',
      'Errors',
    ]);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(width);
    expect(page.trouble).toEqual([]);
    backgrounds.push(await page.evaluate('getComputedStyle(document.body).backgroundColor'));
  }
  expect(backgrounds[0]).not.toBe(backgrounds[1]);
});

test('outside text stays text', async () => {
  const world = await Production.open();
  const title = '</title><img src=x onerror="alert(1)"><script>1</script>';
  world.error({ title });
  await world.cli(['verify', '--html', 'page.html']);
  const page = await open(world.dir);
  expect([await page.locator('img, script').count(), page.trouble]).toEqual([0, []]);
  expect(await page.locator('a[href*="/issues/1/"]').textContent()).toContain(title);
});
