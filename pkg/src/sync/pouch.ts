// A PouchDB instance as a peer. It is made to look like a server, so the one replicator serves for both.
import { SetteeError } from '../common/errors.js';
import { type Fields, isObject } from '../common/json.js';
import { Client } from '../couch/client.js';
import { type ReplicationBackend, answer, errorResponseFor } from '../couch/replication-api.js';

/** A PouchDB instance. Only the methods that tell it from other peers are listed. */
export interface PouchDatabase {
  revsDiff: unknown;
  replicate?: unknown;
  on: unknown;
}

type Feed = Promise<{ results: unknown[]; last_seq: unknown }> & {
  on(event: string, listener: () => void): Feed;
  cancel(): void;
};

interface Pouch {
  id(): Promise<string>;
  changes(options: Fields): Feed;
  revsDiff(revisions: unknown): Promise<unknown>;
  get(id: string, options: Fields): Promise<unknown>;
  bulkDocs(request: unknown): Promise<(Error & { id?: string; rev?: string; error?: unknown })[]>;
  allDocs(options: Fields): Promise<unknown>;
  put(document: Fields): Promise<unknown>;
  getAttachment(id: string, name: string, options: Fields): Promise<BlobPart>;
}

/** @internal */
export function isPouch(peer: unknown): peer is PouchDatabase {
  return isObject(peer) && typeof peer.revsDiff === 'function' && typeof peer.on === 'function';
}

/** PouchDB's own `bulkGet` gives only the winner for an entry without a revision. */
async function bulkGet(pouch: Pouch, { docs, revs, latest, attachments }: Fields): Promise<unknown> {
  const read = async ({ id, rev }: { id: string; rev?: string }) => {
    const missing = { error: { id, rev, error: 'not_found', reason: 'missing' } };
    const found = await pouch
      .get(id, { revs, latest, attachments, open_revs: rev ? [rev] : 'all' })
      .catch((error: { status?: number }) => {
        if (error.status !== 404) throw error as Error;
        return [missing];
      });
    return { id, docs: (found as Fields[]).map((result) => (result.ok ? result : missing)) };
  };
  return { results: await Promise.all((docs as { id: string }[]).map(read)) };
}

function backendOf(pouch: Pouch): ReplicationBackend {
  const text = async (result: Promise<unknown>) => JSON.stringify(await result);
  return {
    async changes({ since, limit, style, selector, doc_ids }) {
      const page = await pouch.changes({
        since,
        limit,
        style,
        return_docs: true,
        ...(isObject(selector) && { selector }),
        ...(Array.isArray(doc_ids) && { doc_ids }),
      });
      return { json: JSON.stringify(page), isEmpty: page.results.length === 0, lastSeq: page.last_seq };
    },
    changed: (since, signal) =>
      new Promise((resolve) => {
        const feed = pouch.changes({ since, live: true });
        const end = () => (feed.cancel(), resolve());
        void feed.on('change', end).on('error', end);
        signal.addEventListener('abort', end);
      }),
    revsDiff: (body) => text(pouch.revsDiff(JSON.parse(body))),
    bulkGet: (options) => text(bulkGet(pouch, options)),
    async bulkDocs(body) {
      const failures = (await pouch.bulkDocs(JSON.parse(body))).filter((result) => result.error);
      return JSON.stringify(
        failures.map(({ id, rev, name, message }) => ({ id, rev, error: name, reason: message })),
      );
    },
    allDocs: (options) => text(pouch.allDocs(options)),
    get: (id, options) => text(pouch.get(id, options)),
    put: (id, body) => text(pouch.put({ ...(JSON.parse(body) as Fields), _id: id })),
    getAttachment: async (id, name, rev) => new Blob([await pouch.getAttachment(id, name, { rev })]),
  };
}

/** @internal */
export async function pouchAddress(pouch: PouchDatabase): Promise<string> {
  const id = await (pouch as unknown as Pouch)
    .id()
    .catch(() => Promise.reject(new SetteeError('unreachable', 'The PouchDB database cannot be read.')));
  return `pouchdb:${id}`;
}

/** @internal No request leaves the page; a client just needs some URL. */
export function pouchClient(pouch: PouchDatabase, timeout: number | undefined): Client {
  const backend = backendOf(pouch as unknown as Pouch);
  const fetch = (url: string, init: RequestInit) => {
    const path = new URL(url).pathname.split('/').slice(1).map(decodeURIComponent);
    return answer(backend, new Request(url, init), path).catch(errorResponseFor);
  };
  return new Client('http://pouchdb.invalid', { fetch, timeout });
}
