// Vite and webpack, with no configuration file.
import { test } from 'node:test';
import { App } from './support/app.js';
import { checkInBrowser } from './support/scenario.js';
import { serveFiles } from './support/static-site.js';

const PLACES = ['inPage', 'inWorker', 'asConsumer'];

for (const version of [7, 8]) {
  test(`Vite ${version}`, async (t) => {
    const app = await App.create(t, { from: ['bundled', 'vite'], packages: [`vite@${version}`] });
    await t.test('development server', async (t) => {
      await checkInBrowser(t, await app.serve('vite', '--host', '127.0.0.1'), PLACES);
    });
    await t.test('build', async (t) => {
      await app.tool('vite', 'build');
      await checkInBrowser(t, await app.serve('vite', 'preview', '--host', '127.0.0.1'), PLACES);
    });
  });
}

test('webpack 5', async (t) => {
  const app = await App.create(t, { from: ['bundled', 'webpack'], packages: ['webpack@5', 'webpack-cli@6'] });
  for (const mode of ['development', 'production']) {
    await t.test(mode, async (t) => {
      await app.tool('webpack', './page.js', '--mode', mode, '--output-clean');
      await checkInBrowser(t, (await serveFiles(t, app)).url, PLACES);
    });
  }
});
