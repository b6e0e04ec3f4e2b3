import * as settee from '/settee/slim.js';
import { runScenario } from './scenario.js';

const ENGINE = '/settee/settee.wasm';
const life = crypto.randomUUID();

const actions = {
  life: () => life,
  scenario: (url) => runScenario(settee, { url }),
  write: async (title) => (await (await settee.open('offline')).collection('notes').create({ title })).title,
  push: async (url) => (await (await settee.open('offline')).push(url)).pushed,
};

async function answer([action, argument]) {
  if (action !== 'life') await settee.init(caches.match(ENGINE));
  return actions[action](argument);
}

self.oninstall = (event) => event.waitUntil(caches.open('engine').then((cache) => cache.add(ENGINE)));
self.onmessage = (event) =>
  event.waitUntil(
    answer(event.data).then(
      (result) => event.ports[0].postMessage({ result }),
      (error) => event.ports[0].postMessage({ error: String(error) }),
    ),
  );
