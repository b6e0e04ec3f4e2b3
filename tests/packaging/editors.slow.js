// Quill, Monaco and Lexical, each through its own Yjs binding. TipTap has a test of its own among those of the browser.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { build } from 'esbuild';
import { becomes } from '../browser/support/demo.js';
import { Profile, startSite } from '../support/browser.js';
import { App } from './support/app.js';
import { examplesOf } from './support/examples.js';

const YJS = ['yjs@13', 'y-protocols@1'];
const QUILL = ['quill@2', 'y-quill@1', 'quill-cursors@4'];
const MONACO = ['monaco-editor@0.52', 'y-monaco@0.1'];
const LEXICAL = ['lexical@0.38', '@lexical/react@0.38', 'react@19', 'react-dom@19'];

test('what is typed in each editor shows in another tab, and after a reload', async (t) => {
  const app = await App.create(t, { from: ['editors'], packages: [...YJS, ...QUILL, ...MONACO, ...LEXICAL] });
  app.write(examplesOf('guides/rich-text.md', '', 'Lexical and other editors'));
  const { outputFiles } = await build({
    entryPoints: [app.path('main.jsx')],
    bundle: true,
    write: false,
    format: 'esm',
    jsx: 'automatic',
    loader: { '.css': 'empty' },
    logLevel: 'error',
  });
  const files = {
    '/main.js': outputFiles[0].text,
    '/settee.wasm': readFileSync(app.path('node_modules/settee/pkg/dist/settee.wasm')),
  };
  const [site, profile] = [await startSite(t, { files, csp: '' }), await Profile.launch(t)];
  const tabs = [await profile.open(site), await profile.open(site)];
  const shown = (tab, name) => () => tab.evaluate((name) => window.editors?.[name].text(), name);
  const typeAtEnd = async (tab, name, text) => {
    await tab.locator('#lexical [contenteditable=true]').waitFor();
    await tab.evaluate((name) => window.editors[name].focus(), name);
    await tab.keyboard.press('Control+End');
    await tab.keyboard.type(text, { delay: 10 });
  };

  const names = ['quill', 'monaco', 'lexical'];
  for (const name of names) {
    await typeAtEnd(tabs[0], name, 'The roof\nleaks');
    await becomes(shown(tabs[1], name), 'The roof\nleaks');
    await typeAtEnd(tabs[1], name, ' badly');
    await becomes(shown(tabs[0], name), 'The roof\nleaks badly');
  }
  await tabs[0].reload();
  for (const name of names) {
    await becomes(shown(tabs[0], name), 'The roof\nleaks badly');
    assert.equal(await tabs[0].evaluate((name) => window.plainTextOf(name), name), 'The roof\nleaks badly');
  }
  assert.deepEqual(profile.errors, []);
});
