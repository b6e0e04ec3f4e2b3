// `settee/remote` with a server whose ranges lag behind its writes, as a cluster's may.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { remote } from 'settee/remote';
import { createDatabase } from '../support/couch.js';
import { device } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

/** A copy of the shards that has nothing yet. */
const EMPTY_COPY = {
  rewrite: (text) => JSON.stringify({ results: JSON.parse(text).results.map(() => ({ rows: [] })) }),
};
const THREE_COPIES = { rewrite: (text) => JSON.stringify({ ...JSON.parse(text), cluster: { n: 3 } }) };

async function setUp(t, { isCluster }) {
  const couch = await createDatabase(t);
  const [proxy, lag] = [await Proxy.start(t, couch), { reads: Infinity }];
  proxy.fault = ({ endpoint, path }) => {
    if (path.endsWith('/queries') && lag.reads-- > 0) return EMPTY_COPY;
    return isCluster && endpoint === '' ? THREE_COPIES : undefined;
  };
  return { couch, proxy, lag, connect: () => remote(proxy.url).collection('lamps') };
}

const turn = (isOn) => (lamp) => void (lamp.isOn = isOn);

test('a process reads its own writes, in lists too, though no range shows them', async (t) => {
  const lamps = (await setUp(t, { isCluster: false })).connect();
  await lamps.create({ _id: 'l', isOn: false });
  for (let count = 1; count <= 10; count++) await lamps.update('l', turn(count % 2 === 1));
  assert.equal((await lamps.history('l')).length, 11);
  assert.deepEqual(await lamps.all({ scopes: '*' }), [await lamps.get('l')]);
  await assert.rejects(lamps.create({ _id: 'l' }), { name: 'conflict' });
  await lamps.erase('l');
  await assert.rejects(lamps.create({ _id: 'l' }), { name: 'erased' });
});

test('on a cluster, each process reads the writes of the others', async (t) => {
  const { couch, connect } = await setUp(t, { isCluster: true });
  const { _id } = await connect().create({ isOn: false });
  for (let count = 1; count <= 10; count++) await connect().update(_id, turn(count % 2 === 1));
  assert.equal((await connect().history(_id)).length, 11);
  await connect().remove(_id);
  assert.equal((await connect().undelete(_id)).isOn, false);

  const [{ id }] = (await couch.ask('GET', '_local_docs')).rows;
  await couch.put({ _id: id, version: 7, records: [null, { id: '_design/x', rev: 'x' }] });
  assert.equal((await remote(couch.url).collection('lamps').get(_id)).isOn, false);
});

test('a read waits for a version that the caller names, and for a pack that has replaced what it knew', async (t) => {
  const { couch, lag, connect } = await setUp(t, { isCluster: false });
  const [lamps, db] = [connect(), await device(t)];
  await lamps.create({ _id: 'l', isOn: false });
  await db.pull(couch.url);
  const { _version: version } = await db.collection('lamps').update('l', turn(true));
  await db.push(couch.url).then(() => db.compact());
  await db.push(couch.url);
  lag.reads = 2;
  assert.equal((await connect().get('l', { version })).isOn, true);

  lag.reads = Infinity;
  await assert.rejects(lamps.get('l'), { name: 'server_error' });
  lag.reads = 0;
  assert.equal((await lamps.get('l')).isOn, true);
});

test('what a restore has lost is not waited for again', async (t) => {
  const { proxy, lag, connect } = await setUp(t, { isCluster: false });
  const lamps = connect();
  await lamps.create({ _id: 'l' });
  [proxy.database, lag.reads] = [await createDatabase(t), 0];
  assert.equal(await lamps.get('l'), undefined);
  proxy.requests = [];
  assert.deepEqual([await lamps.get('l'), proxy.requests.length], [undefined, 1]);
});
