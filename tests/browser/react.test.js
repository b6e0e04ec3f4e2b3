import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { createElement } from 'react';
import { renderToString } from 'react-dom/server';
import { useDatabase, useLive, useSync, useSyncStatus } from 'settee/react';
import { root } from '../../scripts/lib/process.js';
import { Profile, startSite } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';
import { device } from '../support/helpers.js';
import { bundle } from './support/bundle.js';
import { becomes } from './support/demo.js';

const APP = `
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { open } from 'settee';
import { useDatabase, useLive, useSync, useSyncStatus } from 'settee/react';

Object.assign(window, { opened: [], syncs: [], renders: [] });
const keep = (list, value) => (list.push(value), value);

function Probe({ name, id, view, url }) {
  const { value: db, error } = useDatabase(() => open(name).then((db) => keep(opened, db)), [name]);
  const live = useLive(() => (view ? db?.live.query(view) : db?.live.get(id)), [db, id, view]);
  const status = useSyncStatus(useSync(() => url && db && keep(syncs, db.sync(url)), [db, url]));
  renders.push({ name, id, shown: db?.name, doc: live.value?._id });
  window.db = db;
  return [(error ?? live.error)?.name ?? (live.loading ? 'loading' : (live.value?.title ?? 'absent')), status?.state].join();
}

const root = createRoot(document.body.appendChild(document.createElement('main')));
window.show = (props) => root.render(<StrictMode>{props && <Probe {...props} />}</StrictMode>);
`;

test('on a server the hooks render as loading, and start nothing', async (t) => {
  const db = await device(t);
  const sync = db.sync(await device(t));
  const started = [];
  function Probe() {
    const opened = useDatabase(async () => started.push('database'), []);
    useSync(() => void started.push('sync'), []);
    return [opened.loading, useLive(() => db.live.allDocs(), []).loading, typeof useSyncStatus(sync)].join();
  }
  assert.equal(renderToString(createElement(Probe)), 'true,true,undefined');
  assert.deepEqual(started, []);
});

test('under StrictMode the hooks follow their inputs, report errors, and leave nothing running', async (t) => {
  const remote = await createDatabase(t);
  const files = {
    '/app.js': await bundle(APP),
    '/settee.wasm': readFileSync(join(root, 'pkg/dist/settee.wasm')),
  };
  const profile = await Profile.launch(t);
  const page = await profile.open(await startSite(t, { files }));
  await page.evaluate(() => import('/app.js').then(() => {}));
  const shows = async (props, text) => {
    await page.evaluate((props) => window.show(props), props);
    await becomes(() => page.locator('main').textContent(), text);
  };
  const running = () =>
    page.evaluate(async () => {
      const answers = await Promise.allSettled(window.opened.map((db) => db.info()));
      return {
        databases: answers.filter(({ status }) => status === 'fulfilled').length,
        syncs: window.syncs.filter(({ status }) => status.state !== 'stopped').length,
      };
    });

  const props = { name: 'one', id: 'a', url: remote.url };
  await shows(props, 'absent,synced');
  assert.equal(await page.evaluate(() => window.opened.length), 2, 'StrictMode mounts twice');
  await becomes(running, { databases: 1, syncs: 1 });
  await remote.put({ _id: 'a', title: 'Pulled' });
  await shows(props, 'Pulled,synced');
  await page.evaluate(() => window.db.put({ _id: 'b', title: 'Written' }));
  await shows({ ...props, id: 'b' }, 'Written,synced');
  await shows({ ...props, name: 'two' }, 'Pulled,synced');
  await becomes(running, { databases: 1, syncs: 1 });
  await shows({ name: 'two', view: 'none' }, 'not_found,');
  await shows({ name: '' }, 'bad_request,');
  await shows(props, 'Pulled,synced');
  await shows(null, '');
  await becomes(running, { databases: 0, syncs: 0 });

  const renders = await page.evaluate(() => window.renders);
  assert.deepEqual(
    renders.filter(({ name, id, shown = name, doc = id }) => shown !== name || doc !== id),
    [],
  );
  assert.deepEqual(profile.errors, []);
});

const LISTS = `
import { StrictMode, memo } from 'react';
import { createRoot } from 'react-dom/client';
import { open } from 'settee';
import { useLive } from 'settee/react';

const views = { byN: { map: (item, emit) => emit(item.n) } };
const db = await open('lists', { storage: 'memory', collections: { a: { views }, b: { views } } });
for (const name of ['a', 'b'])
  await db.collection(name).createMany([1, 2, 3, 4, 5].map((n) => ({ _id: name + n, n })));
Object.assign(window, { db, renders: [], drawn: new Set() });

const Row = memo(({ row }) => (drawn.add(row.id), row.id));

function List({ name, from, keepPrevious }) {
  const query = () => db.collection(name).live.page('byN', { startkey: from, limit: 2, include_docs: true });
  const { value, loading, more } = useLive(query, [name, from], { keepPrevious });
  const state = [value?.rows.map((row) => row.id).join('') ?? 'none', loading].join();
  if (renders.at(-1) !== state) renders.push(state);
  window.more = more;
  return value?.rows.map((row) => <Row key={row.id} row={row} />);
}

const root = createRoot(document.body.appendChild(document.createElement('main')));
window.show = (props) => root.render(<StrictMode><List {...props} /></StrictMode>);
`;

test('a list keeps its rows while others load, and draws only those that are new or changed', async (t) => {
  const files = {
    '/app.js': await bundle(LISTS),
    '/settee.wasm': readFileSync(join(root, 'pkg/dist/settee.wasm')),
  };
  const profile = await Profile.launch(t);
  const page = await profile.open(await startSite(t, { files }));
  await page.evaluate(() => import('/app.js').then(() => {}));
  const step = async (action, props, renders, drawn) => {
    await page.evaluate(() => ((window.renders = window.renders.slice(-1)), window.drawn.clear()));
    const before = await page.evaluate(() => window.renders);
    await page.evaluate(action, props);
    await becomes(
      () => page.evaluate(() => [window.renders, [...window.drawn]]),
      [[...before, ...renders], drawn],
    );
  };
  const show = (props) => window.show(props);

  await step(show, { name: 'a', from: 1 }, ['none,true', 'a1a2,false'], ['a1', 'a2']);
  await step(() => window.more(), undefined, ['a1a2a3a4,false'], ['a3', 'a4']);
  await step(() => window.db.collection('a').reset('a2', ['note'], 1), undefined, [], ['a2']);
  await step(show, { name: 'a', from: 5 }, ['a1a2a3a4,true', 'a5,false'], ['a5']);
  await step(show, { name: 'b', from: 5 }, ['none,true', 'b5,false'], ['b5']);
  await step(show, { name: 'a', from: 5, keepPrevious: true }, ['b5,true', 'a5,false'], ['a5']);
  await step(show, { name: 'a', from: 1, keepPrevious: false }, ['none,true', 'a1a2,false'], ['a1', 'a2']);
  assert.deepEqual(profile.errors, []);
});
