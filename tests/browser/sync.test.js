import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { Profile, accessRows, exposeWasmMemory, openTab, startSite } from '../support/browser.js';
import { createDatabase, createUser } from '../support/couch.js';
import { eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const WORKER = `import { open } from '/settee/index.js';
onmessage = async ({ data: url }) => {
  const db = await open('test');
  db.sync(url).subscribe(({ state }) => postMessage(state));
  await db.put({ _id: 'from the worker' });
};`;

async function setUp(t) {
  const [remote, profile, site] = [
    await createDatabase(t),
    await Profile.launch(t),
    await startSite(t, { files: { '/worker.js': WORKER } }),
  ];
  return { remote, profile, proxy: await Proxy.start(t, remote), tab: () => openTab(profile, site) };
}

const startSync = (page, url, options) =>
  page.evaluate(([url, options]) => void (window.sync = window.db.sync(url, options)), [url, options]);
const settled = (page) => page.evaluate(() => window.sync.settled());
const reaches = (page, state) =>
  eventually(() => page.evaluate((state) => window.sync.status.state === state, state));
const put = (page, _id) => page.evaluate((_id) => window.db.put({ _id }), _id);
const count = (page) => page.evaluate(async () => (await window.db.info()).doc_count);

test('eight tabs and a worker share one feed, and all see each change and the status', async (t) => {
  const { remote, proxy, tab, profile } = await setUp(t);
  const pages = [];
  while (pages.length < 8) pages.push(await tab());
  await Promise.all(pages.map((page) => startSync(page, proxy.url)));
  await pages[3].evaluate(
    (url) =>
      Object.assign(new Worker('/worker.js', { type: 'module' }), {
        onmessage: ({ data }) => (window.workerState = data),
      }).postMessage(url),
    proxy.url,
  );
  await remote.put({ _id: 'from the server' });
  await Promise.all(pages.map((page, index) => put(page, `from tab ${index}`)));
  for (const page of pages) await eventually(async () => (await count(page)) === 10);
  await Promise.all(pages.map(settled));
  assert.equal((await remote.ids()).length, 10);
  for (const page of pages) await reaches(page, 'synced');
  await eventually(() => pages[3].evaluate(() => window.workerState === 'synced'));
  await eventually(() => proxy.open.length === 1);

  proxy.fault = () => 'lose-request';
  assert.equal(
    await pages[7].evaluate(() => window.db.put({ _id: 'stuck' }).then(() => window.sync.status.pending)),
    1,
  );
  for (const page of pages)
    await eventually(() =>
      page.evaluate(
        () => window.sync.status.pending === 1 && window.sync.status.error?.name === 'unreachable',
      ),
    );
  assert.deepEqual(profile.errors, []);
});

test('another tab takes over when the leader closes, and when it freezes', async (t) => {
  const { remote, proxy, tab, profile } = await setUp(t);
  const pages = [await tab(), await tab(), await tab()];
  for (const page of pages) await startSync(page, proxy.url).then(() => settled(page));
  await pages[0].close();
  await put(pages[2], 'after closing');
  await settled(pages[2]);

  const leader = await profile.context.newCDPSession(pages[1]);
  await eventually(() => proxy.open.length === 1 && proxy.open[0].path.includes('longpoll'));
  await leader.send('Debugger.enable');
  await leader.send('Debugger.pause');
  await put(pages[2], 'after freezing');
  await settled(pages[2]);
  assert.deepEqual(await remote.ids(), ['after closing', 'after freezing']);

  await leader.send('Debugger.disable');
  await put(pages[1], 'after thawing');
  await settled(pages[1]);
  await eventually(() => proxy.open.length === 1);
  assert.deepEqual([(await remote.ids()).length, await count(pages[2])], [3, 3]);
});

test('what is pending is known after a restart with no network, and going online wakes the sync', async (t) => {
  const { remote, tab, profile, proxy } = await setUp(t);
  let page = await tab();
  await put(page, 'sent');
  await page.evaluate((url) => window.db.push(url), proxy.url);
  const before = Date.now();
  await put(page, 'unsent');
  await profile.restart();

  page = await tab();
  // Timers never fire from here on, so only an event can end the wait between attempts.
  await page.evaluate(() => void (window.setTimeout = () => 0));
  await profile.context.setOffline(true);
  await startSync(page, proxy.url);
  await reaches(page, 'offline');
  const { pending, pendingSince } = await page.evaluate(() => window.sync.status);
  assert.ok(pending === 1 && pendingSince >= before);
  await profile.context.setOffline(false);
  await reaches(page, 'synced');
  assert.deepEqual(await remote.ids(), ['sent', 'unsent']);

  proxy.fault = () => 'lose-request';
  await put(page, 'later');
  await reaches(page, 'offline');
  proxy.fault = () => undefined;
  await page.evaluate(() => document.dispatchEvent(new Event('visibilitychange')));
  await reaches(page, 'synced');
});

test('a session cookie works, pauses when it ends, and no credential is ever stored', async (t) => {
  const [{ remote, tab, profile }, user] = [await setUp(t), await createUser(t)];
  await remote.allow(user);
  const page = await tab();
  const logIn = () =>
    page.evaluate(
      ([url, { username: name, password }]) =>
        fetch(url, {
          method: 'POST',
          credentials: 'include',
          body: new URLSearchParams({ name, password }),
        }).then(({ ok }) => ok),
      [`${new URL(remote.bareUrl).origin}/_session`, user],
    );
  assert.ok(await logIn());
  await startSync(page, remote.bareUrl, { auth: 'cookie' });
  await settled(page);
  await profile.context.clearCookies();
  await put(page, 'a');
  await reaches(page, 'unauthorized');
  await logIn();
  await settled(page);
  assert.deepEqual(await remote.ids(), ['a']);

  await page.evaluate((url) => window.db.syncOnce(url), Object.assign(new URL(remote.bareUrl), user).href);
  const stored = (await page.evaluate(accessRows)).map(([, bytes]) => atob(bytes)).join();
  assert.ok(
    ![user.username, user.password.slice(-12), 'Basic', remote.name].some((secret) =>
      stored.includes(secret),
    ),
  );
});

test('a CORS failure says what to set on the server', async (t) => {
  const { proxy, tab, remote } = await setUp(t);
  const page = await tab();
  const failure = (url, options) =>
    page.evaluate(([url, options]) => window.db.pull(url, options).catch(String), [url, options]);
  proxy.fault = ({ headers }) => void delete headers.origin;
  assert.match(
    await failure(proxy.url),
    /^cors_error: .*enable_cors = true.*origins = http:\/\/127\.0\.0\.1:\d+/,
  );
  assert.match(
    await failure(remote.url, { headers: { 'x-unlisted': '1' } }),
    /^cors_error: .*headers = .*x-unlisted/,
  );
  proxy.fault = () => 'lose-request';
  assert.match(await failure(proxy.url), /^unreachable/);
});

test('pulling 30 files of 10 MB keeps memory near a few files', async (t) => {
  const { remote, tab, profile } = await setUp(t);
  const [file, { username, password }] = [randomBytes(10_000_000), remote.admin];
  for (let n = 0; n < 30; n++) {
    const headers = {
      'content-type': 'image/jpeg',
      authorization: `Basic ${btoa(`${username}:${password}`)}`,
    };
    assert.ok(
      (await fetch(`${remote.bareUrl}/d${n}/photo`, { method: 'PUT', headers, body: file.fill(n, 0, 1) })).ok,
    );
  }
  await profile.context.addInitScript(exposeWasmMemory);
  const page = await tab();
  const { pulled, memory, first } = await page.evaluate(async (url) => {
    const { pulled } = await window.db.pull(url);
    const first = new Uint8Array(await (await window.db.getAttachment('d29', 'photo')).arrayBuffer())[0];
    return { pulled, memory: window.wasmMemory.buffer.byteLength, first };
  }, remote.url);
  assert.deepEqual([pulled, first], [30, 29]);
  t.diagnostic(`${memory} bytes of WASM memory`);
  assert.ok(memory < 5 * file.length, `${memory} bytes`);
});
