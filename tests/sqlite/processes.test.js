// Several processes on one file.
import '../support/sqlite-node.js';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter } from 'settee';
import { consume } from 'settee/consumer';
import { createDatabase, createUser } from '../support/couch.js';
import { device, eventually, follow, numbered } from '../support/helpers.js';
import { killWriters } from '../support/kills.js';
import { openFile, openInProcess, temporaryFile } from '../support/sqlite.js';

const COLLECTIONS = { collections: { tallies: { merge: { count: counter() } } } };

test('processes that create a file together and race on one item lose no write', async (t) => {
  const file = temporaryFile();
  const others = await Promise.all([0, 1, 2].map(() => openInProcess(t, file)));
  const db = await openFile(t, file, COLLECTIONS);
  await db.collection('tallies').create({ _id: 't', count: 0, plain: 0 });
  const work = async ({ db }, name) => {
    for (let round = 0; round < 25; round++) {
      await db.collection('tallies').update('t', (tally) => void (tally.count++, tally.plain++));
      await db.upsert('plain', ({ n = 0 }) => ({ n: n + 1 }));
      const bulk = Array.from({ length: 100 }, () => ({ text: 'x'.repeat(4500) }));
      if (round % 10 === name) await db.bulkDocs(bulk);
      if (round === 12 + name) await db.compact();
    }
  };
  await Promise.all(others.map((other, name) => other.run(work, name)));
  const { count, plain } = await db.collection('tallies').get('t');
  assert.deepEqual([count, plain, (await db.get('plain')).n, (await db.info()).doc_count], [75, 75, 75, 901]);
  assert.ok((await db.check()).ok);
});

test("reads see another process's commit at once, and live reads follow", async (t) => {
  const file = temporaryFile();
  const views = { byN: { map: (item, emit) => emit(item.n) } };
  const [db, other] = [
    await openFile(t, file, { collections: { notes: { views } } }),
    await openInProcess(t, file),
  ];
  const notes = db.collection('notes');
  for (let n = 0; n < 20; n++) {
    await other.run(({ db }, n) => db.collection('notes').create({ _id: `n${n}`, n }), n);
    assert.equal((await notes.get(`n${n}`)).n, n);
  }
  const [list, heard] = [await follow(notes.live.query('byN')), []];
  db.subscribe(({ id }) => heard.push(id));
  await db.info();
  await other.run(async ({ db }) => {
    await db.collection('notes').remove('n0');
    await db.put({ _id: 'plain' });
  });
  await eventually(() => list.getSnapshot().rows.length === 19 && heard.includes('plain'));
  await other.run(({ db }) => db.destroy());
  await assert.rejects(notes.get('n1'), { name: 'database_deleted' });
});

test('a process that never stops writing does not starve a long write', async (t) => {
  const file = temporaryFile();
  const [db, other] = [await openFile(t, file), await openInProcess(t, file)];
  const writing = other.run(async ({ db, tell }) => {
    await tell('started');
    while (!(await db.get('stop').catch(() => {}))) await db.post({});
  });
  await eventually(() => other.told.length > 0);
  await db.collection('notes').createMany(numbered(3000));
  await db.put({ _id: 'stop' });
  await writing;
});

test('one process runs a consumer, and another goes on from its position when it dies', async (t) => {
  const file = temporaryFile();
  const [db, first, second] = await Promise.all([
    openFile(t, file),
    openInProcess(t, file),
    openInProcess(t, file),
  ]);
  const start = (tools) =>
    void (tools.consumer = tools.consume(tools.db, 'mail', ({ id }) => tools.tell(id)));
  const settle = ({ consumer }) => consumer.settled();
  await first.run(start);
  await db.put({ _id: 'a' });
  await first.run(settle);
  await second.run(start);
  await db.bulkDocs([{ _id: 'b' }, { _id: 'c' }]);
  await Promise.all([first.run(settle), second.run(settle)]);
  assert.deepEqual([first.told, second.told], [['a', 'b', 'c'], []]);

  await first.kill();
  await db.put({ _id: 'd' });
  await second.run(settle);
  assert.deepEqual(second.told, ['d']);

  const handled = [];
  const third = consume(db, 'mail', ({ id }) => handled.push(id));
  await second.run(({ consumer }) => consumer.stop());
  await db.put({ _id: 'e' });
  await third.settled();
  assert.deepEqual([handled, second.told], [['e'], ['d']]);
});

test('processes that each sync one file count every change once', async (t) => {
  const [file, server, phone] = [temporaryFile(), await createDatabase(t), await device(t, COLLECTIONS)];
  await phone.collection('tallies').create({ _id: 't', count: 0 });
  await phone.bulkDocs(numbered(300));
  await phone.push(server.url);
  const others = await Promise.all([openInProcess(t, file), openInProcess(t, file)]);
  const work = async ({ db }, url) => {
    const sync = db.sync(url);
    await sync.settled();
    for (let round = 0; round < 10; round++) {
      await db.collection('tallies').update('t', (tally) => void tally.count++);
      await db.upsert('d0', (doc) => ({ ...doc, n: doc.n + 1 }));
    }
    await sync.settled();
  };
  await phone.collection('tallies').update('t', (tally) => void (tally.count += 100));
  await Promise.all([...others.map((other) => other.run(work, server.url)), phone.push(server.url)]);
  const db = await openFile(t, file, COLLECTIONS);
  await eventually(async () => (await db.collection('tallies').get('t')).count === 120);
  await phone.pull(server.url);
  for (const side of [db, phone]) {
    const { count } = await side.collection('tallies').get('t');
    const found = [count, (await side.get('d0')).n, (await side.info()).doc_count, await side.conflicts()];
    assert.deepEqual([...found, await side.pending(server.url)], [120, 20, 300, [], 0]);
  }
});

test("a newer login in another process stops the older one's sync", async (t) => {
  const [file, server, al, bo] = [
    temporaryFile(),
    await createDatabase(t),
    await createUser(t),
    await createUser(t),
  ];
  await server.allow(al, bo);
  const [db, other] = [await openFile(t, file), await openInProcess(t, file)];
  const older = db.sync(server.bareUrl, { auth: al });
  await older.settled();
  await other.run(({ db }, [url, auth]) => db.sync(url, { auth }).settled(), [server.bareUrl, bo]);
  await eventually(() => older.status.error?.name === 'login_changed');
  const stored = JSON.stringify(await db.get('_local/settee-messages'));
  assert.ok(![al.password, bo.password].some((password) => stored.includes(password)));
});

test("compaction spares another process's file that is half written, until that process dies", async (t) => {
  const file = temporaryFile();
  const [db, other] = [await openFile(t, file), await openInProcess(t, file)];
  const beginWrite = (tools, id) =>
    new Promise((halfWritten) => {
      const random = () => process.getBuiltinModule('node:crypto').randomBytes(3e6);
      const data = new Blob([random(), random(), random()]);
      // The write reads the file a piece at a time, and only the last is short.
      Blob.prototype.arrayBuffer = async function () {
        if (this.size < 500_000) await new Promise((resume) => halfWritten(void (tools.resume = resume)));
        return new Response(this.stream()).arrayBuffer();
      };
      tools.written = tools.db.putAttachment(id, 'film', data, 'video/mp4');
    });
  await other.run(beginWrite, 'finished');
  await db.compact();
  await other.run((tools) => (tools.resume(), tools.written));
  assert.equal((await db.getAttachment('finished', 'film')).size, 9e6);

  await other.run(beginWrite, 'abandoned');
  await other.kill();
  assert.ok((await db.storage()).usage > 14e6);
  await db.compact();
  assert.ok((await db.storage()).usage < 14e6);
});

test('kills lose no acknowledged write, and leave none half made', (t) => killWriters(t, 10));
