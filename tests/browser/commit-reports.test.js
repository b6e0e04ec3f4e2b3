// A tab's live reads skip the commits of other tabs that cannot touch them, and miss none that can.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Profile, startSite } from '../support/browser.js';
import { eventually, seeded } from '../support/helpers.js';

const files = { '/live-reads.js': readFileSync(new URL('../support/live-reads.js', import.meta.url)) };

/** Run as an init script. It drops the messages to other tabs that `window.isDropped` picks. */
function dropMessages() {
  const { postMessage } = BroadcastChannel.prototype;
  BroadcastChannel.prototype.postMessage = function (message) {
    if (!window.isDropped?.(message)) postMessage.call(this, message);
  };
}

test('commit reports between tabs', async (t) => {
  const [profile, site] = [await Profile.launch(t), await startSite(t, { files })];
  await profile.context.addInitScript(dropMessages);

  async function tab(t, indexing = 'on-query') {
    const page = await profile.open(site);
    t.after(() => page.close());
    const start = async ([name, indexing]) => {
      Object.assign(window, await import('/live-reads.js'));
      window.db = await window.settee.open(name, { ...window.DEFINITIONS, indexing });
      window.peer = await window.settee.open('peer', { storage: 'memory' });
    };
    await page.evaluate(start, [t.name, indexing]);
    return page;
  }

  /** A tab that follows the document `a` and the item `a`, and one that writes. */
  async function setUp(t) {
    const [reader, writer] = [await tab(t), await tab(t)];
    await reader.evaluate(() => {
      window.lives = [window.db.live.get('a'), window.db.collection('things').live.get('a')];
      window.lives.forEach((live) => live.subscribe(() => {}));
      window.takeCalls = window.countEngineCalls(window.db);
    });
    /** Resolves to the reads that the reader made of its own accord, once it has the writer's commit. */
    async function rereadsAfter(write) {
      await writer.evaluate(write);
      const { update_seq } = await writer.evaluate(() => window.db.info());
      await eventually(async () => (await reader.evaluate(() => window.db.info())).update_seq === update_seq);
      const calls = await reader.evaluate(() => window.takeCalls());
      return calls.filter((method) => /^get(Item)?$/.test(method));
    }
    await rereadsAfter(() => window.db.put({ _id: 'first' }));
    return { reader, writer, rereadsAfter };
  }
  const writeMuch = () =>
    window.db.bulkDocs(Array.from({ length: 2000 }, (_, n) => ({ _id: `b${n}`, text: 'x'.repeat(400) })));

  await t.test(
    'only the read that a commit touches is made again, whether it is small or large',
    async (t) => {
      const { rereadsAfter } = await setUp(t);
      assert.deepEqual(await rereadsAfter(() => window.db.put({ _id: 'b' })), []);
      assert.deepEqual(await rereadsAfter(() => window.db.collection('others').create({ _id: 'a' })), []);
      assert.deepEqual(await rereadsAfter(writeMuch), []);
      assert.deepEqual(await rereadsAfter(() => window.db.collection('things').create({ _id: 'a' })), [
        'getItem',
      ]);
      assert.deepEqual(
        await rereadsAfter(() => window.db.bulkDocs([{ _id: 'a' }, { _id: 'c', text: 'x'.repeat(500_000) }])),
        ['get'],
      );
    },
  );

  await t.test('a flush with no summary, as 0.1.0 makes, has everything read again', async (t) => {
    const { writer, rereadsAfter } = await setUp(t);
    await writer.evaluate(() => void (window.isDropped = ArrayBuffer.isView));
    assert.deepEqual(await rereadsAfter(writeMuch), ['get', 'getItem']);
  });

  await t.test('a commit that was never announced is reported with the next, from any tab', async (t) => {
    const { reader, writer } = await setUp(t);
    const shown = () => reader.evaluate(() => window.lives.map((live) => live.getSnapshot()?._id));
    await writer.evaluate(() => ((window.isDropped = () => true), window.db.put({ _id: 'a' })));
    await reader.evaluate(() => window.db.put({ _id: '_local/unrelated' }));
    await eventually(async () => (await shown())[0] === 'a');

    // The flush takes away the log row of the commit before it, and its summary says nothing of that.
    await writer.evaluate(() => window.db.collection('things').create({ _id: 'a' }));
    await writer.evaluate(() => void (window.isDropped = undefined));
    await writer.evaluate(writeMuch);
    await eventually(async () => (await shown())[1] === 'a');
  });

  await t.test(
    '`compute` mixes no commits, and arrives, while another tab frees the pages under it',
    async (t) => {
      const [reader, writer] = [await tab(t), await tab(t)];
      await writer.evaluate(async () => {
        const ids = Array.from({ length: 400 }, (_, n) => `d${n}`);
        const rewrite = async (n) => {
          const { rows } = await window.db.allDocs({ keys: ids });
          const text = () => crypto.randomUUID().repeat(30);
          await window.db.bulkDocs(
            rows.map(({ key, value }) => ({ _id: key, _rev: value?.rev, n, text: text() })),
          );
        };
        await rewrite(0);
        window.writing = (async () => {
          for (let n = 1; !window.isDone; n++) await rewrite(n);
        })();
      });
      const results = await reader.evaluate(async () => {
        const live = window.db.live.compute(async (read) => {
          const seen = [(await read.get('d0')).n];
          await new Promise((resolve) => setTimeout(resolve, 1000));
          const { rows } = await read.query('byN', { reduce: false, include_docs: true });
          for (const { key, doc } of rows) seen.push(key, doc.n);
          return [seen.length, new Set(seen).size, seen[0]];
        });
        const results = [];
        await new Promise((resolve) => {
          setTimeout(resolve, 60_000);
          live.subscribe(
            (value) =>
              !live.loading && results.push(live.error?.message ?? value.slice(0, 2)) === 2 && resolve(),
          );
        });
        return results;
      });
      await writer.evaluate(() => ((window.isDone = true), window.writing));
      assert.deepEqual(results, [
        [801, 1],
        [801, 1],
      ]);
    },
  );

  for (const seed of [1, 2])
    await t.test(`no live read of either tab misses a change, with seed ${seed}`, async (t) => {
      const [pages, random] = [
        [await tab(t), await tab(t, seed === 1 ? 'background' : 'on-query')],
        seeded(seed),
      ];
      for (const page of pages)
        await page.evaluate(() => void (window.findBehind = window.followEverything(window.db)));
      for (let round = 0; round < 40; round++) {
        const writer = random.pick(pages);
        for (let writes = random.pick([1, 1, 3]); writes > 0; writes--)
          await writer.evaluate(
            (dice) => window.writeAtRandom(window.db, window.peer, dice),
            Array.from({ length: 16 }, random.next),
          );
        for (const page of pages) {
          // The other tab may not have heard yet. This makes its fresh reads fresh, and says nothing of what changed.
          await page.evaluate(() => window.db.connection.use((engine) => engine.invalidate()));
          assert.deepEqual(await page.evaluate(() => window.findBehind()), [], `Round ${round}`);
        }
      }
    });

  assert.deepEqual(profile.errors, []);
});
