// The same short runs in each browser engine. The page makes each, and posts the result.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { examplesOf } from '../packaging/support/examples.js';
import { Profile, openTab, startSite } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';
import { eventually } from '../support/helpers.js';
import { ENGINES } from './support/engines.js';

async function smoke({ open, text, counter }, url) {
  const uncaught = [];
  addEventListener('error', ({ message }) => uncaught.push(message));
  const options = {
    collections: { notes: { merge: { body: text(), n: counter() } } },
    views: { byKey: { map: (doc, emit) => doc.key && emit(doc.key, 1), reduce: '_sum' } },
  };
  let [a, b] = [await open('a', options), await open('b', options)];
  const keys = ['a', 'B', 'A', 'b', 'é', 'f', 'Z', '_x', '10', '~'];
  await a.bulkDocs(Array.from({ length: 1000 }, (_, n) => ({ key: keys[n % 10], text: 'x'.repeat(500) })));
  await a.putAttachment('photo', 'f', new Blob([new Uint8Array(200_000)]));
  await a.collection('notes').create({ body: 'roof', n: 0 }, { id: 'i' });
  for (const db of [a, b]) await db.syncOnce(url);
  await a.collection('notes').update('i', (d) => ((d.body = `north ${d.body}`), d.n++));
  await b.collection('notes').update('i', (d) => ((d.body += ' leaks'), d.n++));
  await Promise.all([a.close(), b.close()]);

  [a, b] = [await open('a', options), await open('b', options)];
  const [second, syncs] = [await open('b', options), [a.sync(url), b.sync(url)]];
  for (let round = 0; round < 10; round++)
    await Promise.all([b, second].map((db) => db.upsert('raced', ({ n = 0 }) => ({ n: n + 1 }))));
  for (const sync of [...syncs, syncs[0]]) await sync.settled();
  const { body, n } = await a.collection('notes').get('i');
  const result = {
    item: { body, n },
    groups: (await b.query('byKey', { group: true })).rows
      .map(({ key, value }) => `${key}=${value}`)
      .join(' '),
    found: (await b.find({ selector: { key: { $regex: '^[ab]$' } } })).docs.length,
    file: (await b.getAttachment('photo', 'f')).size,
    documents: (await a.info()).doc_count,
    raced: (await a.get('raced')).n,
    sound: (await b.check()).ok,
  };
  await Promise.all([a.destroy(), b.destroy()]);
  return { ...result, destroyed: await second.info().catch((error) => error.name), uncaught };
}

for (const [name, visit] of Object.entries(ENGINES)) {
  test(`storage, sync and views work in ${name}`, async (t) => {
    const [remote, reports] = [await createDatabase(t), await createDatabase(t)];
    const headers = { authorization: `Basic ${btoa(`${reports.admin.username}:${reports.admin.password}`)}` };
    const main = `import * as settee from '/settee/index.js';
      const result = await (${smoke})(settee, ${JSON.stringify(remote.url)}).catch((error) => error + error.stack);
      await fetch('${reports.bareUrl}/report', { method: 'PUT', headers: ${JSON.stringify(headers)}, body: JSON.stringify({ result }) });`;
    await visit(t, await startSite(t, { files: { '/main.js': main } }));
    const [{ result }] = await eventually(
      () => reports.documents().then((found) => found.length && found),
      180_000,
    );
    assert.deepEqual(result, {
      item: { body: 'north roof leaks', n: 2 },
      groups: '_x=100 ~=100 10=100 a=100 A=100 b=100 B=100 é=100 f=100 Z=100',
      found: 200,
      file: 200_000,
      documents: 1002,
      raced: 20,
      sound: true,
      destroyed: 'database_deleted',
      uncaught: [],
    });
  });

  test(`a preloaded engine is downloaded once in ${name}, from the page's origin or another`, async (t) => {
    // With no cache, only the preload itself can spare the second request.
    const [requests, headers] = [[], { 'cache-control': 'no-store', 'access-control-allow-origin': '*' }];
    const other = await startSite(t, { headers, requests });
    const page = examplesOf('guides/installing.md', '', 'No bundler')['index.html'];
    const ending = (code) => page.replace('</script>', `await ${code};</script>`);
    const files = {
      '/': ending("fetch('/next').then(() => location.assign('/other'))"),
      '/other': ending("fetch(`/shown/${document.querySelector('output').textContent}`)")
        .replaceAll('/settee/', `${other}/settee/`)
        .replace('as="fetch"', 'as="fetch" crossorigin'),
    };
    await visit(t, await startSite(t, { files, csp: '', headers, requests }));
    await eventually(() => requests.includes('/shown/Notes:%202'), 180_000);
    assert.match(page, /rel="preload"/);
    assert.deepEqual(
      requests.filter((path) => /wasm$|next$/.test(path)),
      ['/settee/settee.wasm', '/next', '/settee/settee.wasm'],
    );
  });
}

test('an engine whose URL redirects to another origin loads', async (t) => {
  const other = await startSite(t, { headers: { 'access-control-allow-origin': '*' } });
  const site = await startSite(t, { redirects: { '/settee/settee.wasm': `${other}/settee/settee.wasm` } });
  const page = await openTab(await Profile.launch(t), site);
  assert.equal(await page.evaluate(async () => (await window.db.put({ _id: 'a' })).ok), true);
});
