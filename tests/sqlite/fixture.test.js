// The committed file must open in every later version, and is never made again. Its reserve is left out, as when full.
import '../support/sqlite-node.js';
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import { open } from 'settee';
import { consume } from 'settee/consumer';
import { sqlite } from 'settee/sqlite';
import { openFile, temporaryFile } from '../support/sqlite.js';

test('the committed SQLite file of layout 1 opens whole', async (t) => {
  const file = temporaryFile();
  writeFileSync(
    file,
    gunzipSync(readFileSync(new URL('../fixtures/sqlite-layout-1.db.gz', import.meta.url))),
  );
  const db = await openFile(t, file);
  const reports = db.collection('reports');
  const { doc_count, collections } = await db.info();
  assert.deepEqual([doc_count, collections.reports.items, collections.sites.items], [600, 2, 1]);
  assert.deepEqual([(await db.get('d599')).n, (await db.get('_local/settings')).theme], [599, 'dark']);
  const { title, body, visits } = await reports.get('r1');
  assert.deepEqual([title, body, visits, (await reports.history('r1')).length], ['Roof', 'Very dry.', 3, 4]);
  assert.equal((await reports.get('r2', { scope: 'north' })).title, 'Cellar');
  const photo = Buffer.from(await (await reports.getAttachment('r1', 'photo')).arrayBuffer());
  assert.ok(photo.equals(Buffer.alloc(70_000, createHash('sha256').update('photo').digest())));
  assert.deepEqual(await db.check(), { ok: true, faults: [] });

  const handled = [];
  await reports.create({ _id: 'r3' });
  await consume(db, 'mail', ({ id }) => handled.push(id), { collection: 'reports' }).settled();
  assert.deepEqual(handled, ['r3']);
  await db.compact();
  assert.ok((await db.check()).ok);

  const archive = await open('archive', { storage: sqlite(file) });
  t.after(() => archive.close());
  assert.equal((await archive.get('old')).year, 2020);
});
