// Several tabs, and a tab that is loaded again, are one device.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Profile, openTab, startSite } from '../support/browser.js';

const options = { collections: { c: { merge: { body: ['text'], visits: ['counter'] } } } };

test('tabs never write past one another', async (t) => {
  const [profile, site] = [await Profile.launch(t), await startSite(t)];
  const tabs = [];
  for (let count = 0; count < 3; count++) tabs.push(await openTab(profile, site, options));
  const inAll = (action) => Promise.all(tabs.map((tab) => tab.evaluate(action)));
  const read = (id) =>
    tabs[0].evaluate(async (id) => {
      // A write sees every earlier commit, even if news of that is still on its way.
      const item = await window.db.collection('c').update(id, () => {});
      return {
        ...item,
        heads: item._version.length,
        conflicts: await window.db.collection('c').conflicts(id),
      };
    }, id);

  await t.test('three tabs each add 1 sixty times, with no rule', async () => {
    await tabs[0].evaluate(() => window.db.collection('c').create({ _id: 'count', n: 0 }));
    await inAll(async () => {
      for (let count = 0; count < 60; count++)
        await window.db.collection('c').update('count', (draft) => void draft.n++);
    });
    const { n, heads, conflicts } = await read('count');
    assert.deepEqual([n, heads, conflicts], [180, 1, []]);
  });

  await t.test('their transactions see the items and documents that the others write', async () => {
    await inAll(async () => {
      for (let count = 0; count < 10; count++) {
        await window.db.transaction(async (tx) => {
          const items = tx.collection('c');
          const shelf = (await items.get('shelf')) ?? (await items.create({ _id: 'shelf', stock: 100 }));
          await items.save({ ...shelf, stock: shelf.stock - 1 });
        });
        await window.db.transaction(async (tx) => {
          const till = await tx.get('till').catch(() => ({ _id: 'till', sold: 0 }));
          tx.put({ ...till, sold: till.sold + 1 });
        });
      }
    });
    assert.equal((await read('shelf')).stock, 70);
    assert.equal(await tabs[0].evaluate(async () => (await window.db.get('till')).sold), 30);
  });

  await t.test('a transaction runs again when an item that it only read has changed', async () => {
    await tabs[0].evaluate(async () => {
      await window.db.collection('c').create({ _id: 'price', euros: 1 });
      const gate = new Promise((resolve) => (window.proceed = resolve));
      await new Promise((hasRead) => {
        window.billing = window.db.transaction(async (tx) => {
          const { euros } = await tx.collection('c').get('price');
          hasRead();
          await gate;
          await tx.collection('c').create({ _id: 'bill', euros });
        });
      });
    });
    await tabs[1].evaluate(() =>
      window.db.collection('c').update('price', (draft) => void (draft.euros = 2)),
    );
    await tabs[0].evaluate(() => (window.proceed(), window.billing));
    assert.equal((await read('bill')).euros, 2);
  });

  await t.test('a form that was saved in one tab counts once when another saves it again', async () => {
    const form = await tabs[0].evaluate(async () => {
      const item = await window.db.collection('c').create({ _id: 'form', body: 'It', visits: 0, list: [] });
      await window.db.collection('c').save(Object.assign(item, { body: 'It leaks', visits: 1, list: ['a'] }));
      return item;
    });
    await tabs[1].evaluate(
      (form) => window.db.collection('c').save({ ...form, body: 'It leaks badly' }),
      form,
    );
    const { body, visits, list, heads } = await read('form');
    assert.deepEqual([body, visits, list, heads], ['It leaks badly', 1, ['a'], 1]);
  });
  assert.deepEqual(profile.errors, []);
});
