import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ownerOf, release, rename, reserve } from 'settee/unique';
import { createDatabase, createUser } from '../support/couch.js';
import { Proxy } from '../support/proxy.js';

test('of many owners who want one name, exactly one gets it, also after a release', async (t) => {
  const { url } = await createDatabase(t);
  const owners = Array.from({ length: 12 }, (_, index) => `owner-${index}`);
  for (let round = 0; round < 3; round++) {
    const results = await Promise.all(owners.map((owner) => reserve(url, 'al', owner)));
    const winners = owners.filter((_, index) => results[index]);
    assert.deepEqual(winners, [await ownerOf(url, 'al')]);
    assert.equal(await reserve(url, 'al', winners[0]), true);
    assert.equal(await release(url, 'al', 'stranger'), false);
    assert.equal(await release(url, 'al', winners[0]), true);
    assert.equal(await ownerOf(url, 'al'), undefined);
  }
});

test('a rename to a name that is taken keeps the old one', async (t) => {
  const { url } = await createDatabase(t);
  await reserve(url, 'al', 'u1');
  await reserve(url, 'bo', 'u2');
  assert.equal(await rename(url, 'al', 'bo', 'u1'), false);
  assert.equal(await rename(url, 'al', 'al', 'u1'), true);
  assert.equal(await rename(url, 'bo', 'cy', 'u1'), true);
  assert.deepEqual([await ownerOf(url, 'al'), await ownerOf(url, 'bo')], ['u1', 'u2']);
});

test('a rename that is cut at any request holds a name throughout, and completes when repeated', async (t) => {
  const couch = await createDatabase(t);
  const proxy = await Proxy.start(t, couch);
  for (const fault of ['lose-request', 'lose-reply']) {
    for (let cut = 0; cut < 3; cut++) {
      const [from, to] = [`old-${fault}-${cut}`, `new-${fault}-${cut}`];
      const owners = async () => [await ownerOf(couch.url, from), await ownerOf(couch.url, to)];
      await reserve(couch.url, from, 'u1');
      let seen = 0;
      proxy.fault = () => (seen++ === cut ? fault : undefined);
      await assert.rejects(rename(proxy.url, from, to, 'u1'), { name: 'unreachable' });
      assert.ok((await owners()).includes('u1'));
      assert.equal(await rename(proxy.url, from, to, 'u1'), true);
      assert.deepEqual(await owners(), [undefined, 'u1']);
    }
  }
});

test('any text is a name of its own, but for its Unicode spelling', async (t) => {
  const couch = await createDatabase(t, 'partitioned=true');
  const names = ['..', 'a/b', 'a+b', 'a b', 'a:b', 'a%3Ab', '_design/x', '?x#y', 'x'.repeat(9000), '\u00e9'];
  for (const name of names) assert.equal(await reserve(couch.url, name, name), true);
  assert.equal((await couch.ids()).length, names.length);
  assert.equal(await reserve(couch.url, 'e\u0301', 'other'), false);
  assert.equal(await reserve(couch.url, 'b', 'other', { kind: 'name:a' }), true);
});

test("a cluster's 202 is no reservation, and is taken back", async (t) => {
  const couch = await createDatabase(t);
  const proxy = await Proxy.start(t, couch);
  proxy.fail('_bulk_docs', { status: 202, rewrite: (text) => text });
  await assert.rejects(reserve(proxy.url, 'al', 'u1'), { name: 'server_error', status: 202 });
  assert.equal(await ownerOf(couch.url, 'al'), undefined);
});

test('failures have names, and none shows the password', async (t) => {
  const [couch, user] = [await createDatabase(t), await createUser(t)];
  await couch.allow(user);
  await couch.validate('function (doc) { if (doc.owner === "bad") throw { forbidden: "Not yours." }; }');
  const proxy = await Proxy.start(t, couch);
  const fails = (name, ...args) =>
    assert.rejects(reserve(...args), (error) => {
      assert.equal(error.name, name);
      assert.doesNotMatch(`${error.stack} ${error.cause}`, /sécret|Basic/);
      return true;
    });
  const auth = user;
  await fails('bad_request', couch.url, '', 'u1');
  await fails('bad_request', couch.url, 'al', undefined);
  await fails('bad_request', 'not a url', 'al', 'u1');
  await fails('not_found', `${couch.url}-absent`, 'al', 'u1');
  await fails('forbidden', couch.bareUrl, 'al', 'bad', { auth });
  await fails('unauthorized', proxy.bareUrl, 'al', 'u1', { auth: { ...user, password: 'sécret' } });
  assert.equal(proxy.requests.length, 1, 'a wrong password is sent once');
  proxy.fault = () => 'hang';
  await fails('timeout', proxy.bareUrl, 'al', 'u1', { auth, timeout: 50 });
  proxy.fault = ({ headers }) => ({ status: 502, body: headers.authorization });
  await fails('server_error', proxy.bareUrl, 'al', 'u1', { auth });
  proxy.fault = () => ({ status: 200, body: '<h1>Sign in to the network</h1>' });
  await fails('bad_response', proxy.bareUrl, 'al', 'u1', { auth });

  const renewing = ({ expired }) => (expired ? user : { token: 'stale' });
  assert.equal(await reserve(couch.bareUrl, 'al', 'u1', { auth: renewing }), true);
});
