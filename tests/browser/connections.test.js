// Whose login tabs sync under, and how they use the browser's connections.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Profile, startSite } from '../support/browser.js';
import { createDatabase, createUser } from '../support/couch.js';
import { eventually } from '../support/helpers.js';
import { startHttp2 } from '../support/http2.js';
import { Proxy } from '../support/proxy.js';

const startSync = (page, url, options) =>
  page.evaluate(([url, options]) => void (window.sync = window.db.sync(url, options)), [url, options]);
const settled = (page) =>
  page.evaluate(() =>
    window.sync.settled().then(
      () => 'settled',
      ({ name }) => name,
    ),
  );
const put = (page, _id) => page.evaluate((_id) => window.db.put({ _id }), _id);
const basic = ({ username, password }) =>
  `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;

test('connections in a browser', async (t) => {
  const [profile, site, al, bo] = [
    await Profile.launch(t, { ignoreHTTPSErrors: true }),
    await startSite(t),
    await createUser(t),
    await createUser(t),
  ];

  async function setUp(t) {
    const remote = await createDatabase(t);
    await remote.allow(al, bo);
    const proxy = await Proxy.start(t, remote);
    async function tab(name = remote.name) {
      const page = await profile.open(site);
      t.after(() => page.close());
      await page.evaluate(async (name) => {
        window.db = await window.settee.open(name);
        Object.assign(window, await import('/settee/patterns/consumer.js'));
      }, name);
      return page;
    }
    /** The logins that a document was written under. */
    const writersOf = (id) =>
      proxy
        .to('_bulk_docs')
        .filter(({ body }) => body.includes(`"${id}"`))
        .map(({ login, headers }) => login ?? headers.authorization);
    return { remote, proxy, tab, writersOf };
  }

  await t.test("another user's sync takes over at once, and the older one stops by name", async (t) => {
    const { proxy, tab, writersOf } = await setUp(t);
    const [first, second] = [await tab(), await tab()];
    await startSync(first, proxy.bareUrl, { auth: al });
    await settled(first);
    await second.evaluate(
      ([url, auth]) => ((window.sync = window.db.sync(url, { auth })), window.db.put({ _id: 'b' })),
      [proxy.bareUrl, bo],
    );
    assert.deepEqual([await settled(second), await settled(first)], ['settled', 'login_changed']);
    assert.deepEqual(writersOf('b'), [basic(bo)]);
  });

  await t.test('tabs whose `auth` function gives the new user all move over, and share again', async (t) => {
    const { proxy, tab, writersOf } = await setUp(t);
    const pages = [await tab(), await tab(), await tab()];
    const logIn = (user) =>
      Promise.all(pages.map((page) => page.evaluate((user) => (window.user = user), user)));
    await logIn(al);
    for (const page of pages) {
      await page.evaluate(
        (url) => void (window.sync = window.db.sync(url, { auth: () => window.user })),
        proxy.bareUrl,
      );
      await settled(page);
    }
    await logIn(bo);
    await pages[1].evaluate(() => window.sync.resume());
    await settled(pages[1]);
    await put(pages[0], 'a');
    for (const page of pages) assert.equal(await settled(page), 'settled');
    assert.deepEqual([...new Set(writersOf('a'))], [basic(bo)]);
    await eventually(() => proxy.open.length === 1);
  });

  await t.test('of tokens that name nobody, the newest holds the connection', async (t) => {
    const { proxy, tab, writersOf } = await setUp(t);
    proxy.fault = (request) => {
      request.login = request.headers.authorization;
      request.headers.authorization = basic(al);
    };
    const pages = [await tab(), await tab(), await tab()];
    for (const [index, page] of pages.entries()) {
      await startSync(page, proxy.bareUrl, { auth: { token: `t${index}` } });
      await put(page, `d${index}`);
      await settled(page);
      assert.deepEqual([...new Set(writersOf(`d${index}`))], [`Bearer t${index}`]);
    }
    await pages[2].close();
    await eventually(() => proxy.open.length === 1 && proxy.open[0].login === 'Bearer t1');
    assert.equal(await settled(pages[0]), 'settled');
  });

  await t.test('a tab with no login says so, and disturbs no other', async (t) => {
    const { proxy, tab } = await setUp(t);
    const [first, second] = [await tab(), await tab()];
    await startSync(first, proxy.bareUrl, { auth: al });
    await startSync(second, proxy.bareUrl, { auth: 'cookie' });
    assert.deepEqual([await settled(second), await settled(first)], ['unauthorized', 'settled']);
  });

  await t.test('tabs with one wrong password stay under the lockout, shared or not', async (t) => {
    const { proxy, tab } = await setUp(t);
    for (const page of [await tab(), await tab(), await tab()]) {
      for (const scopes of [['shared'], [`${Math.random()}`], [`${Math.random()}`]]) {
        await startSync(page, proxy.bareUrl, { auth: { ...al, password: 'wrong' }, scopes });
        assert.equal(await settled(page), 'unauthorized');
      }
    }
    assert.equal(proxy.requests.length, 4);
  });

  await t.test('functions with the same source reach their own servers', async (t) => {
    const { remote, tab } = await setUp(t);
    const [other, page] = [await createDatabase(t), await tab()];
    await put(page, 'a');
    const seen = await page.evaluate(
      async (urls) => {
        await Promise.all(urls.map((url) => window.db.sync(() => url).settled()));
        const seen = [];
        await Promise.all(
          urls.map((url) =>
            window
              .consume(
                () => url,
                'c',
                () => seen.push(url),
              )
              .settled(),
          ),
        );
        return seen;
      },
      [remote.url, other.url],
    );
    assert.deepEqual(
      [await remote.ids(), await other.ids(), seen.sort()],
      [['a'], ['a'], [remote.url, other.url].sort()],
    );
  });

  await t.test("a consumer with a good login does not wait behind another's", async (t) => {
    const { remote, tab } = await setUp(t);
    await remote.put({ _id: 'a' });
    const consume = ([url, auth]) => {
      const seen = [];
      return window
        .consume(url, 'c', ({ id }) => seen.push(id), { auth })
        .settled()
        .then(
          () => seen,
          ({ name }) => name,
        );
    };
    assert.equal(await (await tab()).evaluate(consume, [remote.bareUrl]), 'unauthorized');
    assert.deepEqual(await (await tab()).evaluate(consume, [remote.bareUrl, al]), ['a']);
  });

  await t.test(
    'eight live syncs and six consumers, in two tabs, all work with one HTTP/1.1 host',
    async (t) => {
      const { tab } = await setUp(t);
      const [pages, remotes] = [[await tab(), await tab()], []];
      while (remotes.length < 8) remotes.push(await createDatabase(t));
      for (const [index, { name, url }] of remotes.entries()) {
        await pages[index % 2].evaluate(
          async ([name, url, hasConsumer]) => {
            const db = (window[name] = await window.settee.open(name));
            if (hasConsumer)
              window.consume(url, 'c', ({ id }) => id === 'theirs' && db.put({ _id: 'consumed' }));
            await db.sync(url).settled();
          },
          [name, url, index < 6],
        );
      }
      await Promise.all(
        remotes.map(async (remote, index) => {
          const page = pages[index % 2];
          await Promise.all([
            remote.put({ _id: 'theirs' }),
            page.evaluate((name) => window[name].put({ _id: 'ours' }), remote.name),
          ]);
          const count = index < 6 ? 3 : 2;
          await eventually(async () => (await remote.ids()).length === count);
          await eventually(() =>
            page.evaluate(
              async ([name, count]) => (await window[name].info()).doc_count === count,
              [remote.name, count],
            ),
          );
        }),
      );
    },
  );

  await t.test('over HTTP/2, every live sync waits for changes', async (t) => {
    const { proxy, tab } = await setUp(t);
    const [url, page] = [await startHttp2(t, proxy.url), await tab()];
    for (let count = 0; count < 7; count++)
      await page.evaluate(
        ([url, scope]) => window.db.sync(url, { scopes: [scope] }).settled(),
        [url, `s${count}`],
      );
    await eventually(() => proxy.open.filter(({ path }) => path.includes('longpoll')).length === 7);
  });

  await t.test('no request is preflighted twice, and a feed with no login never is', async (t) => {
    const { remote, proxy, tab } = await setUp(t);
    const page = await tab();
    const syncOnce = (auth) =>
      page.evaluate(([url, auth]) => window.db.syncOnce(url, { auth }), [proxy.bareUrl, auth]);
    for (const id of ['a', 'b', 'c', 'd']) await put(page, id).then(() => syncOnce(al));
    assert.deepEqual(proxy.preflights, [...new Set(proxy.preflights)]);
    assert.equal(proxy.to('_bulk_docs').length, 4);

    await remote.allow();
    await remote.put({ _id: 'e' });
    proxy.preflights = [];
    assert.equal((await syncOnce()).pulled, 1);
    assert.deepEqual(
      proxy.preflights.filter((path) => path.includes('_changes')),
      [],
    );
  });

  await t.test("a gateway's 502 without CORS headers is a server that is down", async (t) => {
    const { proxy, tab } = await setUp(t);
    const page = await tab();
    const failure = (page, options) =>
      page.evaluate(([url, options]) => window.db.pull(url, options).catch(String), [proxy.url, options]);
    await failure(page);
    assert.match(await failure(page, { headers: { 'x-unlisted': '1' } }), /^cors_error/);
    proxy.fault = () => ({ status: 502, body: 'Bad Gateway', withoutCors: true });
    assert.match(await failure(await tab()), /^unreachable: .* is down/);
    assert.match(await failure(await tab('never synced')), /^cors_error: .*may be down/);
  });

  assert.deepEqual(profile.errors, []);
});
