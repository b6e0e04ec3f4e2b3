// The demo, built and served as `npm start` does it, on databases of its own on CouchDB.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import axe from 'axe-core';
import { buildDemo } from '../../../scripts/lib/demo-build.js';
import { serveDemo } from '../../../scripts/lib/demo-server.js';
import { RemoteDatabase, request, uniqueName } from '../../support/couch.js';
import { eventually } from '../../support/helpers.js';

const SCREENS = { phone: { width: 320, height: 640 }, desktop: { width: 1280, height: 800 } };
let building;

export function buildCopy() {
  const folder = mkdtempSync(join(tmpdir(), 'settee-demo-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  return buildDemo(folder);
}

/** Resolves to what `serveDemo` gives, with the databases as `playground` and `notes`. */
export async function startDemo(t, folder = (building ??= buildCopy())) {
  const couchUrl = process.env.COUCH_URL?.replace(/\/$/, '');
  assert.ok(couchUrl, 'COUCH_URL is not set. Run the tests with `npm test`.');
  const prefix = uniqueName('demo');
  const [playground, notes] = ['playground', 'notes'].map(
    (name) => new RemoteDatabase(`${couchUrl}/${prefix}-${name}`),
  );
  const demo = await serveDemo({ folder: await folder, couchUrl, prefix });
  t.after(async () => {
    await demo.close();
    for (const { url } of [playground, notes]) await request('DELETE', url);
  });
  return { ...demo, playground, notes };
}

/** Waits until `read` gives `expected`, and shows the difference if it never does. */
export async function becomes(read, expected) {
  const check = async () => assert.deepEqual(await read(), expected);
  await eventually(() =>
    check().then(
      () => true,
      () => false,
    ),
  ).catch(check);
}

/** Runs in the page. Lists the frames whose content is wider than they are, and the text boxes that hide some of theirs. */
function findSpills() {
  const frames = [...document.querySelectorAll('html, nav, .pane, .card, .card li, button')];
  return [
    ...frames.filter((frame) => frame.scrollWidth > frame.clientWidth + 1),
    ...[...document.querySelectorAll('.note textarea')].filter(
      (box) => box.scrollHeight > box.clientHeight + 1,
    ),
  ].map((element) => element.outerHTML.slice(0, 120));
}

/** On a phone and a desktop, in light and dark: axe finds nothing, and nothing runs off the side. */
export async function checkLooks(page) {
  await page.evaluate(axe.source);
  for (const [screen, size] of Object.entries(SCREENS)) {
    await page.setViewportSize(size);
    for (const colorScheme of ['dark', 'light']) {
      await page.emulateMedia({ colorScheme });
      const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ['violations'] }));
      const faults = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
      assert.deepEqual(faults, [], `${screen}, ${colorScheme}: ${faults.join('\n')}`);
    }
    assert.deepEqual(await page.evaluate(findSpills), [], screen);
    if (process.env.SETTEE_SCREENSHOTS)
      await page.screenshot({ path: join(process.env.SETTEE_SCREENSHOTS, `${Date.now()}-${screen}.png`) });
  }
}

/** Presses Tab, or Shift+Tab, until the element has the focus. */
export async function tabTo(locator, key = 'Tab') {
  await locator.waitFor();
  for (let presses = 0; presses < 60; presses++) {
    if (await locator.evaluate((element) => element === document.activeElement)) return;
    await locator.page().keyboard.press(key);
  }
  assert.fail(`The keyboard does not reach ${locator}`);
}
