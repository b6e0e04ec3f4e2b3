// Sync and the optional entry points refuse what they do not know, before anything is sent.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { consume } from 'settee/consumer';
import { jobs, work } from 'settee/jobs';
import { publish, publishOnce } from 'settee/publish';
import { serve } from 'settee/serve';
import { handleBackgroundSync, requestBackgroundSync } from 'settee/service-worker';
import { shards } from 'settee/shards';
import { ownerOf, release, rename, reserve } from 'settee/unique';
import { validator } from 'settee/validator';
import { device } from '../support/helpers.js';

test('each call names the option that it does not know, and the near one', async (t) => {
  const [db, server] = [await device(t), await serve()];
  t.after(() => server.close());
  await db.put({ _id: 'private' });
  const [url, other, nothing] = [`${server.url}/a`, `${server.url}/b`, () => {}];
  const sharded = shards('c', { over: [db] });
  const cases = [
    [() => db.push(url, { scope: 'north' }), /`push` has no option `scope`. Did you mean `scopes`/],
    [() => db.pull(url, { docIds: [] }), /`docIds`. Did you mean `doc_ids`/],
    [() => db.syncOnce(url, { direction: 'pull' }), /`direction`. Call `pull`/],
    [() => db.sync(url, { live: true }), /`live`. `sync` is always live/],
    [() => db.sync(url, { onProgress: nothing }), /`onProgress`.*`subscribe`/],
    [
      () => db.sync(url, { push: { filtre: nothing } }),
      /`push` has no option `filtre`. Did you mean `filter`/,
    ],
    [() => db.sync(url, { push: false }), /`push` takes its options as an object/],
    [() => db.sync(url, { filter: nothing }), /push: \{ filter \}/],
    [() => db.pull(url, { filter: nothing }), /only a push/],
    [() => db.push(url, { filter: 'app/mine' }), /`filter` must be a function/],
    [() => db.push(url, { query_params: {} }), /needs a `filter`/],
    [() => db.push(url, { ids: [], doc_ids: [] }), /not both/],
    [() => db.push(url, { doc_ids: 'a' }), /array of strings/],
    [() => db.pending(url, { colections: [] }), /Did you mean `collections`/],
    [() => consume(url, 'a', nothing, { filter: nothing }), /`consume` has no option `filter`/],
    [() => publish(url, other, { scope: 'north' }), /Did you mean `scopes`/],
    [() => publish(url, other, { auth: {} }), /for each side/],
    [() => publishOnce(url, other, { target: { header: {} } }), /`target` has no option `header`/],
    [() => jobs(db, { name: 'mail' }), /`jobs` has no option `name`/],
    [() => jobs(db).add({}, { run_at: 5 }), /Did you mean `runAt`/],
    [() => jobs(db).all({ status: 'done' }), /`status`/],
    [() => jobs(db).all({ state: 'finished' }), /`state` must be/],
    [() => jobs(db).finished('a', { timeout: 5 }), /`timeout`/],
    [() => jobs(db).work(url, nothing, { queue: 'mail' }), /`queue`/],
    [() => work(url, nothing, { concurency: 2 }), /Did you mean `concurrency`/],
    [() => reserve(url, 'a', 'b', { type: 'email' }), /`reserve` has no option `type`/],
    [() => release(url, 'a', 'b', { type: 'email' }), /`release` has no option `type`/],
    [() => rename(url, 'a', 'b', 'c', { type: 'email' }), /`rename` has no option `type`/],
    [() => ownerOf(url, 'a', { type: 'email' }), /`ownerOf` has no option `type`/],
    [() => shards('c', { over: [db], keys: nothing }), /Did you mean `key`/],
    [() => shards('c', { over: [{ database: db, scopes: 'a' }] }), /Did you mean `scope`/],
    [() => sharded.create({ _id: 'a' }, { scope: 'north' }), /layout decides/],
    [() => sharded.all({ scope: 'north' }), /layout decides/],
    [() => serve({ host: 'localhost' }), /loopback only/],
    [() => validator({ sharedScope: [] }), /Did you mean `sharedScopes`/],
    [() => requestBackgroundSync({}, { tags: 'a' }), /Did you mean `tag`/],
    [() => handleBackgroundSync({ open: nothing, url, scope: 'a' }), /Did you mean `scopes`/],
    [() => handleBackgroundSync({ open: nothing, url, push: { id: [] } }), /Did you mean `ids`/],
  ];
  for (const [call, message] of cases)
    await assert.rejects(async () => call(), { name: 'bad_request', message }, String(call));
  assert.deepEqual(await (await fetch(`${server.url}/_all_dbs`)).json(), []);
  assert.equal((await db.push(url, null)).pushed, 1);
});

test('an item that another layout put elsewhere does not pass for absent', async (t) => {
  const db = await device(t);
  const over = ['a', 'b'].map((scope) => ({ database: db, scope }));
  await shards('c', { over }).create({ _id: 'x' });
  const swapped = shards('c', { over: over.toReversed() });
  for (const call of [swapped.get('x'), swapped.create({ _id: 'x' })].map((call) => call.catch(String)))
    assert.match(await call, /another shard/);
  assert.equal(await swapped.get('y'), undefined);
});
