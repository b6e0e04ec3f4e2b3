// What the tests of end-to-end encryption share: devices with keys, a search for secrets, and a reader of the
// encrypted form that is written from docs/internals/merge-format.md alone.
import assert from 'node:assert/strict';
import { createCipheriv, createDecipheriv, createHash, randomBytes } from 'node:crypto';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { inflateSync } from 'node:zlib';
import { counter, text } from 'settee';
import { endToEnd } from 'settee/encryption';
import { ask } from './couch.js';
import { device } from './helpers.js';

export const RULES = { collections: { notes: { merge: { body: text(), visits: counter() } } } };

const rawKeys = new WeakMap();

/** It cannot be extracted, as an app's keys should not be. */
export async function makeKey(raw = randomBytes(32)) {
  const key = await crypto.subtle.importKey('raw', raw, 'AES-GCM', false, ['encrypt', 'decrypt']);
  rawKeys.set(key, raw);
  return key;
}

/** `keys` has a list for each scope, and the test may change it. */
export async function member(t, keys, options) {
  const secrecy = endToEnd((scope) => keys[scope]);
  const db = await device(t, { ...RULES, endToEnd: secrecy, ...options });
  return { db, notes: db.collection('notes'), keys, secrecy };
}

function keyIdOf(key) {
  const cipher = createCipheriv('aes-256-gcm', rawKeys.get(key), Buffer.alloc(12));
  cipher.setAAD(Buffer.from('settee key id')).final();
  return cipher.getAuthTag().subarray(0, 6);
}

export function encryptAs(key, part, id, plain) {
  const nonce = randomBytes(12);
  const cipher = createCipheriv('aes-256-gcm', rawKeys.get(key), nonce).setAAD(
    Buffer.from(`settee ${part} ${id}`),
  );
  return Buffer.concat([keyIdOf(key), nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

export function decryptAs(keys, part, id, bytes) {
  const key = keys.find((key) => keyIdOf(key).equals(bytes.subarray(0, 6)));
  const decipher = createDecipheriv('aes-256-gcm', rawKeys.get(key), bytes.subarray(6, 18));
  decipher.setAAD(Buffer.from(`settee ${part} ${id}`)).setAuthTag(bytes.subarray(-16));
  return Buffer.concat([decipher.update(bytes.subarray(18, -16)), decipher.final()]);
}

/** The plain members of an encrypted record. */
export function readRecord(keys, { _id, encrypted }) {
  return JSON.parse(decryptAs(keys, 'record', _id, Buffer.from(encrypted, 'base64')));
}

export const isUnder = (key) => (doc) => doc.encrypted?.startsWith(keyIdOf(key).toString('base64')) === true;
export const isBlob = (doc) => doc._id.includes(':blob-');

/** What gives a secret away: itself, in base64 at each alignment, and its hashes. */
function tracesOf(secret) {
  const bytes = Buffer.from(secret);
  const start = bytes.subarray(0, 48);
  const digest = (algorithm, encoding) => createHash(algorithm).update(bytes).digest(encoding);
  const shifted = [0, 1, 2].map((shift) => start.subarray(shift).toString('base64').slice(0, -4));
  return [start, ...shifted, digest('sha256', 'hex').slice(0, 16), digest('md5', 'base64'), digest('md5')];
}

/** The indexes of the secrets that show in any of the texts or buffers, even inside a dense pack. */
export function leaked(secrets, places) {
  const buffers = places.map((place) => Buffer.from(place));
  const packs = buffers.flatMap((bytes) => [
    ...bytes.toString('latin1').matchAll(/dense.{3,8}?(eJ|eN|eA)[\w+/=]+/g),
  ]);
  for (const [found, start] of packs)
    buffers.push(inflateSync(Buffer.from(found.slice(found.indexOf(start)), 'base64')));
  const shows = (trace) => buffers.some((bytes) => bytes.includes(trace));
  return secrets.flatMap((secret, index) => (tracesOf(secret).some(shows) ? index : []));
}

export function requestsOf(proxy) {
  return proxy.requests.map(({ path, headers, body }) => `${path} ${JSON.stringify(headers)} ${body}`);
}

/** The files in which the server keeps a database. */
export async function serverFiles(remote) {
  const folder = await ask('GET', new URL('/_node/_local/_config/couchdb/database_dir', remote.url).href);
  const shards = readdirSync(join(folder, 'shards')).map((range) => join(folder, 'shards', range));
  const files = shards.flatMap((shard) =>
    readdirSync(shard).flatMap((name) => (name.startsWith(`${remote.name}.`) ? join(shard, name) : [])),
  );
  assert.ok(files.length > 0);
  // CouchDB starts each block of 4 kB with a byte of its own.
  return files.map((file) => readFileSync(file).filter((_, index) => index % 4096 !== 0));
}

export async function syncUntilQuiet(members, remote) {
  const writes = async () => parseInt((await remote.ask('GET', '')).update_seq);
  for (let round = 0; round < 6; round++) {
    const before = await writes();
    for (const { db } of members) assert.equal((await db.syncOnce(remote.url)).refused, 0);
    if ((await writes()) === before) return;
  }
  assert.fail('the exchange of records never came to rest');
}

export async function problemsOf({ db }) {
  return (await db.problems()).map(({ id, kind, reason }) => `${id} ${kind}: ${reason}`).sort();
}
