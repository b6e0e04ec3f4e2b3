// `settee inspect`.
import '../support/sqlite-node.js';
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { test } from 'node:test';
import { open } from 'settee';
import { encrypted } from 'settee/encryption';
import { sqlite } from 'settee/sqlite';
import { runCommand, startCommand } from '../support/cli.js';
import { createDatabase, createUser } from '../support/couch.js';
import { makeKey, member } from '../support/end-to-end.js';
import { eventually, numbered } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';
import { openBare, openFile, temporaryFile } from '../support/sqlite.js';

async function inspect(args, env) {
  const { code, stdout, stderr } = await runCommand(['inspect', ...args], env);
  assert.equal(code, 0, stderr);
  return args.includes('--json') ? JSON.parse(stdout) : stdout;
}

async function failure(args, env) {
  const { code, stdout, stderr } = await runCommand(['inspect', ...args], env);
  assert.deepEqual([code, stdout], [1, '']);
  return stderr;
}

async function office(t) {
  const file = temporaryFile();
  const db = await openFile(t, file, { meta: { by: 'al' }, conflicts: 'keep' });
  const reports = db.collection('reports');
  await reports.create({ _id: 'r1', title: 'Roof' }, { scope: 'north' });
  await reports.update('r1', (draft) => (draft.title = 'Red \x1b[31m\x9b roof'), { scope: 'north' });
  await reports.createMany([{ _id: 'r2' }, { _id: 'r3' }, { _id: 'gone' }]);
  await reports.remove('gone');
  await db.bulkDocs(
    ['1-a', '1-b'].map((_rev) => ({ _id: 'split', _rev, at: _rev })),
    { new_edits: false },
  );
  return { file, db, reports };
}

test('a file, its export and its server show the same, and none is changed', async (t) => {
  const [{ file, db, reports }, server] = [await office(t), await createDatabase(t)];
  await db.push(server.url);
  await writeFile(`${file}.jsonl`, db.export());
  const [{ collections }, history] = [await db.info(), await reports.history('r1', { scope: 'north' })];
  await db.close();
  const state = async () => [
    readFileSync(file),
    await server.get('_local_docs'),
    (await server.get('')).update_seq,
  ];
  const before = await state();
  for (const source of [file, `${file}.jsonl`, server.url]) {
    const views = [[], ['reports'], ['reports', 'r1'], ['--problems']];
    const [all, list, one, { problems }] = await Promise.all(
      views.map((view) => inspect([source, ...view, '--json'])),
    );
    assert.deepEqual(
      [all.collections, all.documents, all.scopes, all.problems],
      [collections, 1, ['', 'north'], 1],
    );
    assert.deepEqual([list.items.map(({ _id }) => _id), list.more], [['r1', 'r2', 'r3'], false]);
    assert.deepEqual([one.scope, one.item, one.history], ['north', list.items[0], history]);
    assert.deepEqual(
      problems.map(({ kind, id }) => [kind, id]),
      [['conflict', 'split']],
    );
    assert.ok(!JSON.stringify(all).includes('@'));
  }
  assert.deepEqual(await state(), before);
});

test('tables show a file that is in use, page by page, and give a terminal no orders', async (t) => {
  const { file } = await office(t);
  const [all, page, removed, one, documents] = await Promise.all(
    [
      [],
      ['reports', '--after', 'r1', '--limit', '1'],
      ['reports', '--removed'],
      ['reports', 'r1'],
      ['--documents'],
    ].map((view) => inspect([file, ...view])),
  );
  assert.match(all, /Problems +1,[^]*^reports +3 +\d+$/m);
  assert.match(page, /^ID +SCOPE +CHANGED +VALUE\nr2 +\d{4}-.*\n\nThere are more/);
  assert.match(removed, /VALUE\ngone .*\n$/);
  assert.match(one, /"title": "Red [^]*{"by":"al"} +set title\n$/);
  assert.doesNotMatch(one, /(?!\n)\p{Cc}/u);
  assert.match(documents, /^split +1-b +.*_conflicts/m);
});

test('problems include what was refused, records that cannot be merged, and damage', async (t) => {
  const [{ file, db }, server] = [await office(t), await createDatabase(t)];
  await db.push(server.url);
  const record = (await server.documents()).find(({ _id }) => _id.includes('r2'));
  await server.put({ _id: record._id.replace('r2', 'r9'), settee: 99 });
  await server.validate("function (doc) { if (doc.bad) throw { forbidden: 'Not that.' }; }");
  await db.put({ _id: 'bad', bad: true });
  await db.syncOnce(server.url);
  const listed = await inspect([file, '--problems']);
  assert.match(listed, /^unusable +reports +r9 [^]*^refused +bad .*Not that/m);

  await db.bulkDocs(numbered(600, { text: 'x'.repeat(900) }));
  await db.close();
  openBare(t, file).exec('UPDATE rows_1 SET bytes = zeroblob(100) WHERE number = 3');
  assert.match(await inspect([file, '--problems']), /^damage /m);
});

test('a login and a passphrase come from the environment, and reach no output', async (t) => {
  const [server, user, file] = [await createDatabase(t), await createUser(t), temporaryFile()];
  await server.allow(user);
  const proxy = await Proxy.start(t, server);
  const env = { SETTEE_AUTH: `${user.username}:${user.password}` };
  assert.match(await failure([proxy.bareUrl]), /401/);
  proxy.fault = () => eventually(() => run.stderr.length > 0).then(() => {});
  const run = startCommand(['inspect', proxy.bareUrl, '--json'], env);
  assert.equal(JSON.parse((await run.ended).stdout).documents, 0);
  assert.match(run.stderr, /^Reading the server/);
  proxy.fault = ({ headers }) => ({
    status: 500,
    body: { error: user.password, reason: headers.authorization },
  });
  assert.match(await failure([proxy.bareUrl], env), /\(\*\*\*: Basic \*\*\*\)/);
  assert.doesNotMatch(await failure(['al:hunter2@localhost/field']), /hunter2/);

  const db = await openFile(t, file, { encryption: encrypted({ passphrase: 'correct horse' }) });
  await db.put({ _id: 'a' });
  await writeFile(`${file}.jsonl`, db.export());
  for (const source of [file, `${file}.jsonl`]) {
    assert.match(await failure([source]), /Set SETTEE_PASSPHRASE/);
    assert.equal((await inspect([source, '--json'], { SETTEE_PASSPHRASE: 'correct horse' })).documents, 1);
  }
});

test('items that are encrypted end to end do not pass for missing', async (t) => {
  const [{ url }, { db, notes }] = [await createDatabase(t), await member(t, { north: await makeKey() })];
  await notes.create({ _id: 'n1' }, { scope: 'north' });
  await db.push(url);
  for (const output of await Promise.all([inspect([url, 'notes']), failure([url, 'notes', 'n1'])]))
    assert.match(output, /^End-to-end encryption hides all or part of 1 item\.$/m);
});

test('what cannot be shown says why', async (t) => {
  const { file, reports } = await office(t);
  await reports.create({ _id: 'r1' });
  const { items, more } = await inspect([file, 'reports', '--limit', '1', '--json']);
  assert.deepEqual([items.map(({ _id }) => _id), more], [['r1', 'r1'], true]);
  await (await open('archive', { storage: sqlite(file) })).close();
  writeFileSync(`${file}.txt`, 'Dear diary');
  const named = [file, '--name', 'office'];
  await Promise.all(
    [
      [[file], /--name. It holds: archive, office/],
      [[...named, 'reports', 'r1'], /--scope: \["","north"\]/],
      [[...named, 'reports', 'r7'], /has no item r7/],
      [[...named, 'reports', '--problems'], /--problems does not go/],
      [[...named, 'reports', '--limit', '0'], /--limit must/],
      [[`${file}.absent`], /neither a file nor/],
      [[`${file}.txt`], /Line 1/],
    ].map(async ([args, message]) => assert.match(await failure(args), message)),
  );
});
