import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase } from '../support/couch.js';
import { device } from '../support/helpers.js';

const names = (items) => items.map(({ collection, id }) => `${collection}/${id}`).sort();

test('`forget` keeps what is unsent, and a sync that names the scope brings back the rest', async (t) => {
  const [{ url }, db] = [await createDatabase(t), await device(t)];
  const [jobs, sites, scope] = [db.collection('jobs'), db.collection('sites'), 'north'];
  await jobs.createMany([{ _id: 'sent' }, { _id: 'edited' }, { _id: 'early' }], { scope });
  await jobs.putAttachment('sent', 'f', new Blob(['file']), { scope });
  await sites.createMany([
    { _id: 's', _scope: scope },
    { _id: 'other', _scope: 'south' },
  ]);
  await db.syncOnce(url);
  await jobs.evict(['early'], { scope });
  await jobs.update('edited', (job) => void (job.done = true), { scope });
  await jobs.create({ _id: 'new' }, { scope });

  const { evicted, kept } = await db.forget({ scopes: [scope] });
  assert.deepEqual(
    [names(evicted), names(kept)],
    [
      ['jobs/sent', 'sites/s'],
      ['jobs/edited', 'jobs/new'],
    ],
  );
  await db.syncOnce(url, { scopes: ['south'] });
  await db.syncOnce(url);
  const ids = async () => (await jobs.all({ scopes: '*', limit: 9 })).map(({ _id }) => _id);
  assert.deepEqual(await ids(), ['edited', 'new']);

  await db.syncOnce(url, { scopes: [scope] });
  assert.deepEqual(await ids(), ['early', 'edited', 'new', 'sent']);
  assert.equal(await (await jobs.getAttachment('sent', 'f', { scope })).text(), 'file');

  assert.deepEqual((await db.forget({ scopes: [scope] })).kept, []);
  assert.deepEqual([await db.scopes(), await db.collections()], [['south'], ['sites']]);
  await db.pull(url, { scopes: [scope] });
  assert.deepEqual(
    [await db.scopes(), await db.pending(url), (await db.check()).ok],
    [[scope, 'south'], 0, true],
  );
});

test('`forget` takes nothing from a device that has no server', async (t) => {
  const db = await device(t);
  await db.collection('jobs').create({ _id: 'j' }, { scope: 'north' });
  const kept = [{ collection: 'jobs', scope: 'north', id: 'j' }];
  assert.deepEqual(await db.forget({ scopes: ['north', 'none'] }), { evicted: [], kept });
});
