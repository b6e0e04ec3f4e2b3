// Created indexes and the trash on IndexedDB, across tabs and restarts.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Profile, openTab, startSite } from '../support/browser.js';

test('another tab, and the next visit, have the index, the trash and who removed what', async (t) => {
  const [profile, site] = [await Profile.launch(t), await startSite(t)];
  const [al, bo] = [
    await openTab(profile, site, { meta: 'al' }),
    await openTab(profile, site, { meta: 'bo' }),
  ];
  await bo.evaluate(() => {
    const trash = window.db.collection('notes').live.all({ removed: true });
    trash.subscribe((items) => (window.removed = items?.length));
  });
  await al.evaluate(async () => {
    const notes = window.db.collection('notes');
    await notes.createMany(
      Array.from({ length: 3000 }, (_, n) => ({ _id: `n${n}`, n, text: 'x'.repeat(200) })),
    );
    await notes.createIndex({ index: { fields: ['n'] } });
    for (const id of ['n7', 'n2900']) await notes.remove(id);
  });
  await bo.waitForFunction(() => window.removed === 2);
  const look = async () => {
    const notes = window.db.collection('notes');
    const removed = (await notes.all({ removed: true })).map(({ _id }) => _id);
    return [
      removed,
      (await notes.info(removed)).map(({ meta }) => meta),
      (await notes.changes()).results.filter((row) => row.removed).length,
      (await notes.explain({ selector: { n: 5 } })).index,
    ];
  };
  const expected = [['n2900', 'n7'], ['al', 'al'], 2, 'idx-n'];
  assert.deepEqual(await bo.evaluate(look), expected);
  await Promise.all([al.close(), bo.close()]);
  assert.deepEqual(await (await openTab(profile, site, {})).evaluate(look), expected);
});
