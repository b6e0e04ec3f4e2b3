// A PouchDB instance as a peer. It is made to look like a server, so the one replicator serves for both.
import { SetteeError } from '../common/errors.js';
import { type Fields, isObject } from '../common/json.js';
import { type ReplicationBackend, answer, errorResponseFor } from '../couch/replication-api.js';
import type { Endpoint, RemoteHandle } from '../generated/engine.js';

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
export class PouchRemote implements RemoteHandle {
  readonly #pouch: Pouch;

  constructor(pouch: PouchDatabase) {
    this.#pouch = pouch as unknown as Pouch;
  }

  async address(): Promise<string> {
    const id = await this.#pouch
      .id()
      .catch(() => Promise.reject(new SetteeError('unreachable', 'The PouchDB database cannot be read.')));
    return `pouchdb:${id}`;
  }

  async connect(): Promise<Endpoint> {
    const backend = backendOf(this.#pouch);
    const send = async (request: Request) => {
      const path = new URL(request.url).pathname.split('/').slice(1).map(decodeURIComponent);
      const response = await answer(backend, request, path).catch(errorResponseFor);
      // Through a pipe, so that aborting the request ends a waiting feed.
      return new Response(
        response.body?.pipeThrough(new TransformStream(), { signal: request.signal }),
        response,
      );
    };
    // No request leaves the page; a `Request` just needs some URL.
    return {
      url: 'http://pouchdb.invalid',
      address: await this.address(),
      headers: new Headers(),
      cookies: false,
      send,
      login: '',
      refreshLogin: async () => {},
      expectAnswers() {},
      reserveWait: async () => () => {},
    };
  }
}
