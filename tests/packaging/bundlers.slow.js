// Vite and webpack, with no configuration file, and with the manual's preload.
import { test } from 'node:test';
import { App } from './support/app.js';
import { examplesOf } from './support/examples.js';
import { checkConsumer, checkInBrowser, checkPreload } from './support/scenario.js';
import { serveFiles } from './support/static-site.js';

async function checkApp(t, site) {
  await checkInBrowser(t, site, ['inPage', 'inWorker']);
  await checkConsumer(t, site);
}

for (const version of [7, 8]) {
  test(`Vite ${version}`, async (t) => {
    const app = await App.create(t, { from: ['bundled', 'vite'], packages: [`vite@${version}`] });
    await t.test('development server', async (t) => {
      await checkApp(t, await app.serve('vite', '--host', '127.0.0.1'));
    });
    await t.test('build', async (t) => {
      await app.tool('vite', 'build');
      await checkApp(t, await app.serve('vite', 'preview', '--host', '127.0.0.1'));
    });
    await t.test('preload', async (t) => {
      await app.stopServers();
      app.write(examplesOf('guides/installing.md', '', 'Preloading with Vite'));
      await app.tool('vite', 'build');
      await checkPreload(
        await checkInBrowser(t, await app.serve('vite', 'preview', '--host', '127.0.0.1'), ['inPage']),
      );
    });
  });
}

test('webpack 5', async (t) => {
  const app = await App.create(t, {
    from: ['bundled', 'webpack'],
    packages: ['webpack@5', 'webpack-cli@6', 'html-webpack-plugin@5'],
  });
  for (const mode of ['development', 'production']) {
    await t.test(mode, async (t) => {
      await app.tool('webpack', './page.js', '--mode', mode, '--output-clean');
      await checkApp(t, (await serveFiles(t, app)).url);
    });
  }
  await t.test('preload', async (t) => {
    app.write(examplesOf('guides/installing.md', '', 'Preloading with webpack'));
    await app.tool('webpack', '--mode', 'production', '--output-clean');
    await checkPreload(await checkInBrowser(t, `${(await serveFiles(t, app)).url}/dist/`, ['inPage']));
  });
});
