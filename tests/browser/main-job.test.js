import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Profile, startSite } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';
import { createPouch, syncPouch } from '../support/pouch.js';

async function openApp(profile, site) {
  const page = await profile.open(site);
  await page.evaluate(async () => {
    const { open, text, counter } = window.settee;
    const views = {
      byTitle: { map: (report, emit) => emit(report.title, report.body) },
      visits: { map: (report, emit) => emit(report.site, report.visits), reduce: '_sum' },
    };
    window.db = await open('field', {
      collections: { reports: { merge: { body: text(), visits: counter() }, views } },
    });
    window.reports = window.db.collection('reports');
  });
  return page;
}

const syncOnce = (page, url) => page.evaluate((url) => window.db.syncOnce(url), url);

test('two browsers edit one of 10,000 items offline, restart, sync, and both keep both edits', async (t) => {
  const [remote, site] = [await createDatabase(t), await startSite(t)];
  const profiles = [await Profile.launch(t), await Profile.launch(t)];
  let pages = await Promise.all(profiles.map((profile) => openApp(profile, site)));
  await pages[0].evaluate(() =>
    window.reports.createMany(
      Array.from({ length: 10_000 }, (_, n) => ({
        _id: `r${n}`,
        title: `Report ${n}`,
        body: 'No damage.',
        site: n % 10,
        visits: 1,
      })),
    ),
  );
  assert.equal((await syncOnce(pages[0], remote.url)).pushed, 10_000);
  assert.equal((await syncOnce(pages[1], remote.url)).pulled, 10_000);

  for (const [index, changes] of [
    { title: 'North roof' },
    { body: 'No damage, but a loose tile.' },
  ].entries()) {
    const page = pages[index];
    assert.deepEqual(await page.evaluate(async () => (await window.reports.query('visits')).rows), [
      { key: null, value: 10_000 },
    ]);
    await profiles[index].context.setOffline(true);
    await page.evaluate(
      (changes) =>
        window.reports.update('r42', (draft) => Object.assign(draft, changes, { visits: draft.visits + 1 })),
      changes,
    );
    assert.equal(
      await page.evaluate((url) => window.db.syncOnce(url).catch((error) => error.name), remote.url),
      'unreachable',
    );
  }

  await Promise.all(profiles.map((profile) => profile.restart()));
  pages = await Promise.all(profiles.map((profile) => openApp(profile, site)));
  for (const page of pages) assert.equal(await page.evaluate((url) => window.db.pending(url), remote.url), 1);
  for (const page of [...pages, pages[0]]) await syncOnce(page, remote.url);
  profiles.push(await Profile.launch(t));
  pages.push(await openApp(profiles[2], site));
  await syncOnce(pages[2], remote.url);

  for (const page of pages) {
    const seen = await page.evaluate(async () => {
      const { title, body, visits } = await window.reports.get('r42');
      const [byTitle, bySite] = [
        await window.reports.query('byTitle', { key: 'North roof' }),
        await window.reports.query('visits', { key: 2 }),
      ];
      return {
        item: { title, body, visits },
        byTitle: byTitle.rows,
        total: byTitle.total_rows,
        visits: bySite.rows[0].value,
      };
    });
    assert.deepEqual(seen, {
      item: { title: 'North roof', body: 'No damage, but a loose tile.', visits: 3 },
      byTitle: [{ id: 'r42', key: 'North roof', value: 'No damage, but a loose tile.' }],
      total: 10_000,
      visits: 1002,
    });
  }
  const documents = await remote.documents();
  assert.deepEqual([documents.length, documents.filter((doc) => doc._conflicts)], [10_002, []]);
  assert.deepEqual(
    profiles.flatMap((profile) => profile.errors),
    [],
  );
});

test('a browser and PouchDB exchange plain documents through one server', async (t) => {
  const [remote, pouch] = [await createDatabase(t), createPouch(t)];
  const page = await openApp(await Profile.launch(t), await startSite(t));
  await Promise.all([
    pouch.put({ _id: 'theirs', n: 1 }),
    page.evaluate(() => window.db.put({ _id: 'ours', n: 2 })),
  ]);
  await syncPouch(pouch, remote.url);
  await syncOnce(page, remote.url);
  await syncPouch(pouch, remote.url);
  for (const id of ['ours', 'theirs'])
    assert.deepEqual(await page.evaluate((id) => window.db.get(id), id), await pouch.get(id));
});
