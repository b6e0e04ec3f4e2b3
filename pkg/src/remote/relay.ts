// The peer that a workspace syncs with. Its feed holds only the records that it was given, and writes go on to the server.
import { type Fields, tryParse } from '../common/json.js';
import type { RemoteDatabase, RevisionId } from '../couch/remote-database.js';
import { errorResponse, jsonResponse } from '../couch/replication-api.js';
import { type ReplyError, isAboutDocument } from '../couch/replies.js';
import { decodeChunks } from '../couch/response.js';
import type { Document } from '../types/documents.js';

/** No request goes there; a sync just needs some URL. */
export const RELAY_URL = 'http://relay.invalid/db';

const keyOf = ({ id, rev }: RevisionId) => `${id} ${rev}`;
const revisionOf = ({ _id, _rev }: Document): RevisionId => ({ id: _id, rev: _rev });
const reply = (value: unknown) => jsonResponse(JSON.stringify(value));

export class Relay {
  /** Why the server could not be asked. A sync is told only that it failed. */
  failure: Error | undefined;
  readonly #server: RemoteDatabase;
  readonly #feed: Document[] = [];
  readonly #given = new Map<string, Document>();
  /** By id, the revision of each record that was read or written, and not deleted since. */
  readonly #live = new Map<string, string>();
  /** A workspace's checkpoint would only litter the server. */
  readonly #locals = new Map<string, Fields>();

  constructor(server: RemoteDatabase) {
    this.#server = server;
  }

  /** Returns whether any of them is new. */
  add(records: Document[]): boolean {
    const before = this.#feed.length;
    for (const record of records) {
      if (record._deleted || this.has(revisionOf(record))) continue;
      const leaf = { ...record, _conflicts: undefined };
      this.#feed.push(leaf);
      this.#given.set(keyOf(revisionOf(leaf)), leaf);
      this.#live.set(leaf._id, leaf._rev);
    }
    return this.#feed.length > before;
  }

  has(revision: RevisionId): boolean {
    return this.#given.has(keyOf(revision));
  }

  get given(): readonly Document[] {
    return this.#feed;
  }

  get live(): RevisionId[] {
    return Array.from(this.#live, ([id, rev]) => ({ id, rev }));
  }

  readonly fetch = async (url: string, { method = 'GET', body }: RequestInit): Promise<Response> => {
    const path = url.startsWith(RELAY_URL) ? url.slice(RELAY_URL.length + 1) : `..${new URL(url).pathname}`;
    const text = body === undefined ? undefined : await new Response(body).text();
    return this.#answer(path, text) ?? this.#forward(method, path, text);
  };

  #answer(path: string, body = ''): Response | undefined {
    const [endpoint = '', search] = path.split('?');
    const query = new URLSearchParams(search);
    if (endpoint === '') return reply({ doc_count: this.#feed.length, doc_del_count: 0 });
    if (endpoint === '_changes') return this.#changes(query);
    if (endpoint.startsWith('_local/')) return this.#local(endpoint, body);
    if (endpoint === '_revs_diff') {
      const asked = Object.entries(JSON.parse(body) as Record<string, string[]>);
      if (asked.every(([id, revs]) => revs.every((rev) => this.has({ id, rev })))) return reply({});
    }
    if (endpoint === '_bulk_get' && query.get('attachments') !== 'true') {
      const { docs } = JSON.parse(body) as { docs: RevisionId[] };
      const results = docs.map((wanted) => ({
        id: wanted.id,
        docs: [{ ok: this.#given.get(keyOf(wanted)) }],
      }));
      if (docs.every((wanted) => this.has(wanted))) return reply({ results });
    }
    return undefined;
  }

  #changes(query: URLSearchParams): Response {
    const since = Number(query.get('since'));
    const page = this.#feed.slice(since, since + Number(query.get('limit')));
    const results = page.map((doc) => ({
      id: doc._id,
      changes: [{ rev: doc._rev }],
      ...(query.has('include_docs') && { doc }),
    }));
    return reply({ results, last_seq: since + page.length });
  }

  #local(id: string, body: string): Response {
    if (body) this.#locals.set(id, { ...(JSON.parse(body) as Fields), _id: id });
    const stored = this.#locals.get(id);
    return stored ? reply(body ? { ok: true } : stored) : errorResponse(404, 'not_found', 'missing');
  }

  async #forward(method: string, path: string, body: string | undefined): Promise<Response> {
    try {
      const { status, chunks } = await this.#server.exchange(method, path, body);
      if (path === '_bulk_docs') this.#noteWrite(body ?? '', decodeChunks(chunks));
      return new Response(new Blob(chunks as BlobPart[]), { status });
    } catch (error) {
      if (!isAboutDocument(error)) throw (this.failure = error as Error);
      const { details, status } = error as ReplyError;
      return jsonResponse(JSON.stringify(details ?? {}), status);
    }
  }

  #noteWrite(request: string, response: string): void {
    const rows = tryParse(response);
    if (!Array.isArray(rows)) return;
    const failed = new Set(rows.map((row: Fields) => row.error && row.id));
    for (const { _id, _rev, _deleted } of (JSON.parse(request) as { docs: Document[] }).docs) {
      if (failed.has(_id)) continue;
      if (_deleted) this.#live.delete(_id);
      else this.#live.set(_id, _rev);
    }
  }
}
