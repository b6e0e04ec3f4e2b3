// Making, wrapping and unwrapping keys.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createKey, createKeyPair, unwrapKey, wrapKey } from 'settee/encryption';

const raw = async (key) => Buffer.from(await crypto.subtle.exportKey('raw', key));
const [key, al, bo, cy] = await Promise.all([createKey(), createKeyPair(), createKeyPair(), createKeyPair()]);
const WRONG = { name: 'wrong_key' };

test('a key comes back from a passphrase, however its accents were typed', async () => {
  const wrapped = await wrapKey(key, { passphrase: 'caf\u00e9' });
  assert.match(wrapped, /^passphrase\.600000\./);
  assert.ok(!Buffer.from(wrapped.split('.').at(-1), 'base64').includes(await raw(key)));
  assert.deepEqual(await raw(await unwrapKey(wrapped, { passphrase: 'cafe\u0301' })), await raw(key));
  await assert.rejects(unwrapKey(wrapped, { passphrase: 'cafe' }), WRONG);
  await assert.rejects(unwrapKey(wrapped, { key }), WRONG);
});

test('a key for a member opens only for that member, from that sender and for that scope', async () => {
  const wrapped = await wrapKey(key, { to: bo.publicKey, from: al, scope: 'north' });
  const right = { to: bo, from: al.publicKey, scope: 'north' };
  assert.deepEqual(await raw(await unwrapKey(wrapped, right)), await raw(key));
  for (const wrong of [
    { to: cy },
    { to: al },
    { from: cy.publicKey },
    { scope: 'south' },
    { scope: undefined },
  ])
    await assert.rejects(unwrapKey(wrapped, { ...right, ...wrong }), WRONG);
  const impostor = { publicKey: al.publicKey, privateKey: cy.privateKey };
  const forged = await wrapKey(key, { to: bo.publicKey, from: impostor, scope: 'north' });
  await assert.rejects(unwrapKey(forged, right), WRONG);
});

test('a private key can be wrapped, and works when it comes back', async () => {
  const privateKey = await unwrapKey(await wrapKey(bo.privateKey, { key }), { key });
  const wrapped = await wrapKey(key, { to: bo.publicKey, from: al });
  const unwrapped = await unwrapKey(wrapped, { to: { ...bo, privateKey }, from: al.publicKey });
  assert.deepEqual(await raw(unwrapped), await raw(key));
});

test('no changed or shortened text unwraps', async () => {
  const wrapped = await wrapKey(key, { to: bo.publicKey, from: al });
  for (let at = 0; at < wrapped.length; at++) {
    // Well away from the old one, since base64 ignores the lowest bits of its last letter.
    const letter = /[A-D]/.test(wrapped[at]) ? 'Q' : 'A';
    for (const text of [wrapped.slice(0, at), wrapped.slice(0, at) + letter + wrapped.slice(at + 1)])
      await assert.rejects(unwrapKey(text, { to: bo, from: al.publicKey }), {
        name: /wrong_key|bad_request/,
      });
  }
});

test('bad input is refused by name, and no error quotes a passphrase', async () => {
  const locked = await crypto.subtle.generateKey({ name: 'AES-GCM', length: 256 }, false, [
    'encrypt',
    'decrypt',
  ]);
  const endless = `passphrase.9999999999.${'A'.repeat(22)}==.${'A'.repeat(80)}`;
  const calls = [
    [() => wrapKey(key), /needs either/],
    [() => wrapKey(key, { passphrase: 'hunter2', key }), /needs either/],
    [() => wrapKey(key, { passphrase: 'hunter2', to: bo.publicKey }), /needs either/],
    [() => wrapKey(key, { password: 'hunter2' }), /no option `password`/],
    [() => wrapKey(key, { passphrase: '' }), /1 to 1024/],
    [() => wrapKey(key, { passphrase: 'hunter2'.repeat(200) }), /1 to 1024/],
    [() => wrapKey(key, { key: 'hunter2' }), /AES-GCM/],
    [() => wrapKey(key, { to: bo.publicKey }), /`from` must be your own key pair/],
    [() => wrapKey(key, { to: `${'A'.repeat(87)}=`, from: al }), /`to` must be the `publicKey`/],
    [() => wrapKey('hunter2', { key }), /AES-GCM/],
    [() => wrapKey(locked, { key }), /extractable/],
    [() => unwrapKey(undefined, { key }), /not such text/],
    [() => unwrapKey(endless, { passphrase: 'hunter2' }), /not such text/],
  ];
  for (const [call, message] of calls)
    await assert.rejects(call, (error) => {
      assert.deepEqual([error.name, error.message.includes('hunter2')], ['bad_request', false]);
      assert.match(error.message, message);
      return true;
    });
});
