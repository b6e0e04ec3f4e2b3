// The examples of docs/frameworks.md, side by side in one page.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Profile } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';
import { device, eventually } from '../support/helpers.js';
import { App } from './support/app.js';
import { examplesOf } from './support/examples.js';

const FRAMEWORKS = ['react', 'svelte', 'vue'];
// React is at the oldest version that the hooks allow. Next.js tests the newest.
const PACKAGES = ['react@18', 'react-dom@18', 'svelte@5', 'vue@3'];
const TOOLS = ['vite@8', '@sveltejs/vite-plugin-svelte@7', '@vitejs/plugin-vue@6'];

test("the React, Svelte and Vue examples show their own writes, each other's and the server's", async (t) => {
  const remote = await createDatabase(t);
  const app = await App.create(t, { from: ['frameworks'], packages: [...PACKAGES, ...TOOLS] });
  app.write(examplesOf('frameworks.md', remote.url));
  const stored = JSON.parse(await app.run('node', '--conditions=browser', 'runes.js'));
  assert.deepEqual(stored, { title: 'Roof', tags: ['a', 'b'], count: 2 });

  const profile = await Profile.launch(t);
  const page = await profile.open(await app.serve('vite', '--host', '127.0.0.1'));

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
  assert.deepEqual(profile.errors, []);
});
