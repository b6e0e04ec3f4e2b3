// Exports of an encrypted database, and what opens them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createKey, encrypted } from 'settee/encryption';
import { Disk } from '../support/encrypted-disk.js';
import { SECRET, plant, read } from '../support/encryption.js';
import { device } from '../support/helpers.js';

const [first, second] = [encrypted({ key: await createKey() }), encrypted({ key: await createKey() })];
const WRONG = { name: 'wrong_key' };
const textOf = (db, options) => new Response(db.export(options)).text();
const countOf = async (db) => (await db.info()).doc_count;

test('an export is encrypted unless the app asks, and only its key imports it', async (t) => {
  const db = await new Disk().open(t, first);
  await plant(db);
  const [file, plainFile] = [await textOf(db), await textOf(db, { encryption: false })];
  const decoded = file.match(/[\w+/]{40,}/g).map((text) => Buffer.from(text, 'base64'));
  assert.deepEqual(
    [Buffer.concat([Buffer.from(file), ...decoded]).includes(SECRET), plainFile.includes(SECRET)],
    [false, true],
  );

  const [plain, other] = [await new Disk().open(t), await new Disk().open(t, second)];
  for (const [target, options] of [[plain], [other], [plain, { encryption: second }]])
    await assert.rejects(target.import(file, options), WRONG);
  assert.deepEqual([await countOf(plain), await countOf(other)], [0, 0]);
  for (const [target, source, options] of [
    [plain, new Blob([file]), { encryption: first }],
    [other, plainFile],
    [await new Disk().open(t, first), db.export()],
  ]) {
    await target.import(source, options);
    assert.deepEqual(await read(target), await read(db));
  }
});

test('any database can export under a key of its own choice, and only what is unsent', async (t) => {
  for (const options of [{}, { encryption: first }]) {
    const [db, peer, target] = [
      await device(t, options),
      await device(t),
      await device(t, { encryption: second }),
    ];
    await db.put({ _id: 'sent' });
    await db.push(peer);
    await db.put({ _id: 'unsent', text: '😀'.repeat(200_000) });
    const file = await textOf(db, { unsent: peer, encryption: second });
    await assert.rejects(db.import(file), WRONG);
    await target.import(file);
    assert.deepEqual([await countOf(target), await target.get('unsent')], [1, await db.get('unsent')]);
  }
});

test('after a rekey, every connection exports under the new key, and imports the old exports', async (t) => {
  const disk = new Disk();
  const [db, deaf] = [await disk.open(t, first), await disk.open(t, first, () => ({ watch() {} }))];
  await deaf.put({ _id: 'a' });
  const old = await textOf(db);
  await db.rekey(second);
  const [file, target] = [await textOf(deaf), await device(t)];
  await assert.rejects(target.import(file, { encryption: first }), WRONG);
  await assert.rejects(target.import(old, { encryption: second }), WRONG);
  assert.equal((await target.import(file, { encryption: second })).documents, 1);
  assert.equal((await (await disk.open(t, second)).import(old + file)).documents, 2);
});

test('an export that was cut, changed or rearranged writes nothing', async (t) => {
  const [db, target] = [await device(t, { encryption: first }), await device(t, { encryption: first })];
  await db.put({ _id: 'a', text: 'x'.repeat(500_000) });
  const [file, twin] = [await textOf(db), await textOf(db)];
  const lines = file.trim().split('\n');
  const replaced = (at, ...others) => [...lines.slice(0, at), ...others, ...lines.slice(at + 1)].join('\n');
  const damaged = [
    ...lines.slice(1).flatMap((_, at) => [lines.slice(0, at + 1).join('\n'), replaced(at + 1)]),
    file.slice(0, 100_000),
    replaced(3, lines[4], lines[3]),
    replaced(3, twin.split('\n')[3]),
    replaced(3, lines[3].replace(/[a-y]{2}(?=.{50}$)|[A-Y](?=.{60,99}$)/, '0')),
    replaced(3, '{"data":7}'),
    replaced(3, 'x'.repeat(2_000_000)),
    replaced(1, lines[1].replace('"version":1', '"version":2')),
    `${file}{"_id":"slipped in"}`,
  ];
  for (const text of damaged) await assert.rejects(target.import(text), { name: 'bad_request' });
  assert.equal(await countOf(target), 0);
  assert.equal((await target.import(file.replaceAll('\n', '\r\n'))).documents, 1);
});
