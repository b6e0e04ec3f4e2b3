// PouchDB 9 in Node, in memory.
import http from 'pouchdb-adapter-http';
import memory from 'pouchdb-adapter-memory';
import core from 'pouchdb-core';
import replication from 'pouchdb-replication';
import { uniqueName } from './couch.js';

const PouchDB = core.plugin(memory).plugin(http).plugin(replication);

export function createPouch(t) {
  const pouch = new PouchDB(uniqueName('pouch'), { adapter: 'memory' });
  t.after(() => pouch.destroy());
  return pouch;
}

/** Copies both ways, one after the other. */
export async function syncPouch(pouch, url) {
  await pouch.replicate.to(url);
  await pouch.replicate.from(url);
}
