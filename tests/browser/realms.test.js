import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Profile, openTab, startSite } from '../support/browser.js';

test("an iframe's files, bytes, streams and objects are read as the page's own", async (t) => {
  const page = await openTab(await Profile.launch(t), await startSite(t));
  const { files, imported, found } = await page.evaluate(async () => {
    const { db, document } = window;
    const frame = document.body.appendChild(document.createElement('iframe')).contentWindow;
    const file = () => new frame.File(['{}'], 'f');
    const forms = [file, () => frame.Uint8Array.of(123, 125).buffer, () => frame.Uint8Array.of(123, 125)];
    const [items, files] = [db.collection('c'), []];
    const { _id } = await items.create(frame.JSON.parse('{ "list": [{ "n": 1 }] }'));
    for (const make of forms) {
      const { id } = await db.post({ _attachments: { f: { data: make() } } });
      await items.putAttachment(_id, id, make());
      files.push(
        await (await db.getAttachment(id, 'f')).text(),
        await (await items.getAttachment(_id, id)).text(),
      );
    }
    let imported = 0;
    for (const make of [...forms, () => file().stream()]) {
      // The same file adds its document only once.
      const { documents, skipped } = await db.import(make());
      imported += documents + skipped.length;
    }
    const { docs } = await items.find(frame.JSON.parse('{ "selector": { "list.0.n": 1 } }'));
    return { files, imported, found: docs.length };
  });
  assert.deepEqual([files, imported, found], [Array(6).fill('{}'), 4, 1]);
});
