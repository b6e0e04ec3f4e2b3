import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Profile, startSite } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';
import { eventually } from '../support/helpers.js';

/** With no bundler, folding a server's items needs the package's name mapped. */
const PAGE = `<!doctype html><script type="importmap">{ "imports": { "settee": "/settee/index.js" } }</script>`;

test('the patterns in a browser', async (t) => {
  const site = await startSite(t, { files: { '/app': PAGE }, csp: false });
  const profile = await Profile.launch(t);
  async function openTab(name) {
    const page = await profile.open(`${site}/app`);
    await page.evaluate(async (name) => {
      for (const entry of ['consumer', 'jobs', 'publish', 'shards', 'unique'])
        Object.assign(window, await import(`/settee/patterns/${entry}.js`));
      window.db = await (await import('settee')).open(name, { collections: { log: { timeline: true } } });
    }, name);
    return page;
  }

  await t.test('of appends at one version from two tabs, exactly one wins', async () => {
    const tabs = [await openTab('streams'), await openTab('streams')];
    for (let round = 0, version = []; round < 10; round++) {
      const append = (expectedVersion) =>
        window.db
          .stream('log', 'l')
          .append('event', { expectedVersion })
          .catch((error) => error.name);
      const results = await Promise.all([...tabs, ...tabs].map((tab) => tab.evaluate(append, version)));
      assert.equal(results.filter((result) => result === 'conflict').length, 3);
      version = results.find(Array.isArray);
    }
    const count = async () => [
      await window.db.stream('log', 'l').state((n) => n + 1, 0),
      (await window.db.timeline('log')).length,
    ];
    for (const tab of tabs) await eventually(async () => (await tab.evaluate(count)).join() === '10,10');
  });

  await t.test('one tab runs a consumer, and another goes on when it closes', async () => {
    const tabs = [await openTab('consumers'), await openTab('consumers')];
    for (const tab of tabs) {
      await tab.evaluate(() => {
        window.seen = [];
        window.consumer = window.consume(window.db, 'mail', ({ id }) => window.seen.push(id));
        return window.consumer.settled();
      });
    }
    const write = async (ids) => {
      await window.db.bulkDocs(ids.map((_id) => ({ _id })));
      await window.consumer.settled();
      return window.seen;
    };
    await tabs[1].evaluate(write, ['a', 'b', 'c']);
    const seen = await Promise.all(tabs.map((tab) => tab.evaluate(() => window.seen)));
    assert.deepEqual(seen.flat(), ['a', 'b', 'c']);
    const leader = seen.findIndex((ids) => ids.length > 0);
    await tabs[leader].close();
    assert.deepEqual(await tabs[1 - leader].evaluate(write, ['d']), [...seen[1 - leader], 'd']);
  });

  await t.test('jobs, unique names, shards, publishing and a consumer work against CouchDB', async (t) => {
    const [source, target] = [await createDatabase(t), await createDatabase(t)];
    const run = async ([source, target]) => {
      const { db, jobs, reserve, shards, publishOnce, consume } = window;
      const notes = shards('notes', { over: ['p0', 'p1'].map((scope) => ({ database: db, scope })) });
      await notes.create({ _id: 'n', title: 'Roof' });
      const sync = db.sync(source);
      const worker = jobs(db).work(source, ({ n }) => n + 1);
      const { result } = await jobs(db).finished((await jobs(db).add({ n: 1 })).id);
      await sync.settled();
      await publishOnce(source, target);
      const titles = [];
      const consumer = consume(source, 'titles', ({ doc }) => titles.push(doc.title), {
        collection: 'notes',
      });
      await consumer.settled();
      await Promise.all([worker.stop(), sync.stop(), consumer.stop()]);
      return [result, titles, await reserve(source, 'al', 'u1'), await reserve(source, 'al', 'u2')];
    };
    const outcome = await (await openTab('server')).evaluate(run, [source.url, target.url]);
    assert.deepEqual(outcome, [2, ['Roof'], true, false]);
    assert.deepEqual(
      (await target.documents()).map(({ title }) => title),
      ['Roof'],
    );
  });

  await t.test('a tab with a newer schema and one with an older edit the same item', async () => {
    const [older, newer] = [await openTab('other'), await openTab('other')];
    const openTables = async (isNewer) => {
      const validate = (value) => (value.guests > 4 ? { issues: [{ message: 'Too many' }] } : { value });
      const schema = { '~standard': { version: 1, vendor: 'test', validate } };
      const upgrades = isNewer ? [(table) => ({ ...table, room: 'main' })] : [];
      const db = await (
        await import('settee')
      ).open('tables', { collections: { tables: { schema, upgrades } } });
      window.tables = db.collection('tables');
    };
    await older.evaluate(openTables, false);
    await older.evaluate(() => window.tables.create({ _id: 't', guests: 2 }));
    await newer.evaluate(openTables, true);
    const rename = () => window.tables.update('t', (table) => (table.room += ' hall'));
    assert.equal((await newer.evaluate(rename)).room, 'main hall');

    const seat = (guests) =>
      window.tables
        .update('t', (table) => (table.guests = guests))
        .then(
          (table) => [table.guests, table.room],
          (error) => error.name,
        );
    assert.equal(await older.evaluate(seat, 9), 'doc_validation');
    assert.deepEqual(await older.evaluate(seat, 4), [4, 'main hall']);
  });

  await t.test('a consumer starts again when the data is deleted under it', async () => {
    const tab = await openTab('lost');
    await tab.evaluate(async () => {
      window.seen = [];
      await window.db.bulkDocs(['a', 'b', 'c'].map((_id) => ({ _id })));
      await window.consume(window.db, 'mail', ({ id }) => window.seen.push(id)).settled();
    });
    const session = await tab.context().newCDPSession(tab);
    await session.send('Storage.clearDataForOrigin', { origin: site, storageTypes: 'indexeddb' });
    await eventually(() => tab.evaluate(() => window.db.put({ _id: 'd' }).catch(() => false)));
    await eventually(() => tab.evaluate(() => window.seen.join('') === 'abcd'));
  });

  assert.deepEqual(profile.errors, []);
});
