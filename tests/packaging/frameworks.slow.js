// The manual's examples for React, Svelte and Vue, side by side in one page.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { becomes } from '../browser/support/demo.js';
import { Profile } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';
import { device, eventually } from '../support/helpers.js';
import { App } from './support/app.js';
import { examplesOf } from './support/examples.js';

const FRAMEWORKS = ['react', 'svelte', 'vue'];
// React is at the oldest version that the hooks allow. Next.js tests the newest.
const PACKAGES = ['react@18', 'react-dom@18', 'svelte@5', 'vue@3'];
const TOOLS = ['vite@8', '@sveltejs/vite-plugin-svelte@7', '@vitejs/plugin-vue@6'];

/** Each framework has a form and a text of the same item. What is typed in one must show in all. */
async function checkEditing(page) {
  const inEach = (read) => () => Promise.all(FRAMEWORKS.map((name) => read(page.locator(`#${name}`))));
  const shown = inEach(async (part) => [
    await part.getByLabel('Title').inputValue(),
    await part.getByLabel('Done').isChecked(),
    await part.locator('textarea').inputValue(),
  ]);
  let [typed, done] = ['', false];
  for (const name of FRAMEWORKS) {
    const part = page.locator(`#${name}`);
    for (const field of [part.getByLabel('Title'), part.locator('textarea:not([readonly])')]) {
      await field.click();
      await field.press('Home');
      await field.pressSequentially(`${name} `);
    }
    await part.getByLabel('Done').click();
    [typed, done] = [`${name} ${typed}`, !done];
    await becomes(shown, Array(FRAMEWORKS.length).fill([typed, done, typed]));
  }
  for (const name of ['svelte', 'vue']) {
    await page.locator(`#${name}`).getByLabel('Title').fill(`Left by ${name}`);
    await page.evaluate((name) => window.unmount[name](), name);
    await becomes(() => page.locator('#react').getByLabel('Title').inputValue(), `Left by ${name}`);
  }
}

test("the React, Svelte and Vue examples show their own writes, each other's and the server's", async (t) => {
  const remote = await createDatabase(t);
  const app = await App.create(t, { from: ['frameworks'], packages: [...PACKAGES, ...TOOLS] });
  for (const name of ['guides/frameworks.md', 'guides/forms.md', 'guides/editors.md'])
    app.write(examplesOf(name, remote.url));
  const stored = JSON.parse(await app.run('node', '--conditions=browser', 'runes.js'));
  assert.deepEqual(stored, { title: 'Roof', tags: ['a', 'b'], count: 2 });

  const profile = await Profile.launch(t);
  const site = await app.serve('vite', '--host', '127.0.0.1');
  const page = await profile.open(site);

  for (const name of FRAMEWORKS) await page.locator(`#${name} button`).click();
  const other = await device(t);
  await other.collection('notes').create({ title: 'From the server' });
  await other.push(remote.url);

  for (const name of FRAMEWORKS) {
    await page.locator(`#${name} li`).nth(3).waitFor();
    await page.locator(`#${name}`).getByText('synced').waitFor();
    const titles = await page.locator(`#${name} li`).allTextContents();
    assert.deepEqual(titles.sort(), ['From React', 'From Svelte', 'From Vue', 'From the server']);
  }
  await eventually(async () => (await remote.ids()).length === 4);
  await checkEditing(await profile.open(`${site}/editing.html`));
  assert.deepEqual(profile.errors, []);
});
