// Single requests to one CouchDB database. Ids travel in bodies, where any text is safe.
import type { Change, Document } from '../document-types.js';
import { type ErrorName, SetteeError, hasName, ignore } from '../errors.js';
import type { Endpoint } from '../generated/engine.js';
import { type Fields, checkObject, encode, isObject } from '../json.js';
import { Remote, type UrlSource } from '../sync/remote.js';
import type { SyncOptions } from '../sync/types.js';
import { wholeNumber } from './checks.js';

/** How to reach a server. Each option means what it does for `sync`. */
export type ServerOptions = Pick<SyncOptions, 'auth' | 'headers' | 'fetch' | 'timeout'>;

/** The URL of a CouchDB database, or a function that gives it and is asked again after each failure. */
export type ServerUrl = UrlSource;

/** A position in a changes feed. Only its database can read it. */
export type Seq = string | number;

export interface FeedQuery {
  since: Seq;
  limit: number;
  selector?: Fields;
  include_docs?: boolean;
  /** Holds the request until there is a change. */
  wait?: boolean;
}

export interface FeedPage {
  results: (Omit<Change, 'seq'> & { seq: Seq })[];
  last_seq: Seq;
}

/** What became of one document of a batch. */
export interface WriteRow {
  id: string;
  rev?: string;
  error?: string;
  reason?: string;
}

const ERROR_NAMES: Record<number, ErrorName> = {
  400: 'bad_request',
  401: 'unauthorized',
  403: 'forbidden',
  404: 'not_found',
  409: 'conflict',
  413: 'too_large',
  429: 'too_many_requests',
};

function unexpected(): SetteeError {
  return new SetteeError('bad_response', 'The reply was cut short, or did not come from CouchDB.');
}

function listOf<T>(value: unknown): T[] {
  if (!Array.isArray(value) || !value.every(isObject)) throw unexpected();
  return value as T[];
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Only CouchDB's own words are passed on. A proxy's error page may repeat the request's headers. */
function refusal(status: number, body: unknown): SetteeError {
  const said =
    isObject(body) && typeof body.error === 'string' ? ` (${body.error}: ${String(body.reason)})` : '';
  const name = ERROR_NAMES[status] ?? (status >= 500 ? 'server_error' : 'bad_response');
  return new SetteeError(name, `The server answered with status ${status}${said}.`, { status });
}

export class Server {
  readonly #remote: Remote;
  readonly #timeout: number;
  #endpoint: Promise<Endpoint> | undefined;

  constructor(url: ServerUrl, options: ServerOptions) {
    this.#remote = new Remote(url, checkObject(options, 'options'));
    this.#timeout = wholeNumber(options.timeout ?? 30_000, 'timeout', 1, 3_600_000);
  }

  async changes({ selector, wait, ...query }: FeedQuery, signal?: AbortSignal): Promise<FeedPage> {
    const parameters = new URLSearchParams({
      since: String(query.since),
      limit: String(query.limit),
      include_docs: String(query.include_docs ?? false),
      feed: wait ? 'longpoll' : 'normal',
      heartbeat: String(Math.ceil(this.#timeout / 3)),
      ...(selector && { filter: '_selector' }),
    });
    const { results, last_seq } = await this.#object(`_changes?${parameters}`, { selector }, signal);
    if (typeof last_seq !== 'string' && typeof last_seq !== 'number') throw unexpected();
    return { results: listOf(results), last_seq };
  }

  /** The winning revision of each, with `_conflicts`. Undefined stands for one that is missing or deleted. */
  async read<T extends object = Fields>(
    keys: string[],
    signal?: AbortSignal,
  ): Promise<(Document<T> | undefined)[]> {
    if (keys.length === 0) return [];
    const reply = await this.#object('_all_docs?include_docs=true&conflicts=true', { keys }, signal);
    const rows = listOf<{ doc?: Document<T> | null; error?: string }>(reply.rows);
    // Any other error leaves it unknown whether the document exists.
    if (rows.length !== keys.length || rows.some(({ error }) => error && error !== 'not_found'))
      throw unexpected();
    return rows.map((row) => row.doc ?? undefined);
  }

  /** The live documents in each of some ranges of ids, with `_conflicts`. */
  async ranges(ranges: Fields[], signal?: AbortSignal): Promise<Document[][]> {
    if (ranges.length === 0) return [];
    const queries = ranges.map((range) => ({ ...range, include_docs: true, conflicts: true }));
    const results = listOf<Fields>((await this.#object('_all_docs/queries', { queries }, signal)).results);
    if (results.length !== ranges.length) throw unexpected();
    return results.map(({ rows }) => listOf<{ doc?: Document | null }>(rows).flatMap((row) => row.doc ?? []));
  }

  async revisions(docs: { id: string; rev: string }[], signal?: AbortSignal): Promise<Document[]> {
    if (docs.length === 0) return [];
    const results = listOf<Fields>((await this.#object('_bulk_get', { docs }, signal)).results);
    return listOf(results.map((result) => listOf<Fields>(result.docs)[0]?.ok));
  }

  /** Resolves to undefined on a conflict. A cluster that stored too few copies has not `confirmed` the write. */
  async write(
    document: object,
    signal?: AbortSignal,
  ): Promise<{ rev: string; confirmed: boolean } | undefined> {
    const reply = await this.#request('', document, signal).catch(ignore('conflict'));
    if (!reply) return undefined;
    const { status, body } = reply;
    if (!isObject(body) || typeof body.rev !== 'string') throw unexpected();
    return { rev: body.rev, confirmed: status !== 202 };
  }

  async writeMany(docs: object[]): Promise<WriteRow[]> {
    const rows = listOf<WriteRow>((await this.#request('_bulk_docs', { docs })).body);
    if (rows.length !== docs.length) throw unexpected();
    return rows;
  }

  async readLocal(name: string, signal?: AbortSignal): Promise<Fields | undefined> {
    const path = `_local/${encodeURIComponent(name)}`;
    const found = await this.#object(path, undefined, signal).catch(ignore('not_found'));
    if (found && found._id !== `_local/${name}`) throw unexpected();
    return found;
  }

  async #object(path: string, body: object | undefined, signal?: AbortSignal): Promise<Fields> {
    const reply = (await this.#request(path, body, signal)).body;
    if (!isObject(reply)) throw unexpected();
    return reply;
  }

  async #request(
    path: string,
    body: object | undefined,
    signal?: AbortSignal,
  ): Promise<{ status: number; body: unknown }> {
    const text = body && encode(body, 'request');
    const send = async (endpoint: Promise<Endpoint>) => this.#send(await endpoint, path, text, signal);
    try {
      let reply = await send((this.#endpoint ??= this.#remote.connect(false, false)));
      // A token may have expired. A password is marked as wrong by this, and is not sent again.
      if (reply.status === 401) reply = await send((this.#endpoint = this.#remote.connect(true, true)));
      if (reply.status >= 300) throw refusal(reply.status, reply.body);
      return reply;
    } catch (error) {
      if (!hasName(error, 'conflict') && !hasName(error, 'not_found')) this.#endpoint = undefined;
      throw error;
    }
  }

  async #send(
    endpoint: Endpoint,
    path: string,
    body: string | undefined,
    signal: AbortSignal | undefined,
  ): Promise<{ status: number; body: unknown }> {
    signal?.throwIfAborted();
    const ending = new AbortController();
    signal?.addEventListener('abort', () => ending.abort(), { signal: ending.signal });
    let timer: ReturnType<typeof setTimeout> | undefined;
    const expectBytes = () => {
      clearTimeout(timer);
      timer = setTimeout(() => ending.abort(), this.#timeout);
    };
    const headers = new Headers(endpoint.headers);
    headers.set('accept', 'application/json');
    if (body) headers.set('content-type', 'application/json');
    const request = new Request(`${endpoint.url}/${path}`, {
      method: body ? 'POST' : 'GET',
      credentials: endpoint.cookies ? 'include' : 'same-origin',
      signal: ending.signal,
      headers,
      body,
    });
    try {
      expectBytes();
      const response = await endpoint.send(request);
      const watch = new TransformStream<Uint8Array, Uint8Array>({
        transform: (chunk, stream) => (expectBytes(), stream.enqueue(chunk)),
      });
      const text = await new Response(response.body?.pipeThrough(watch, { signal: ending.signal })).text();
      return { status: response.status, body: parse(text) };
    } catch (error) {
      signal?.throwIfAborted();
      // Read from the request, which must stay alive: Node stops passing on the abort once it is collected.
      if (request.signal.aborted)
        throw new SetteeError('timeout', `The server sent nothing for ${this.#timeout} ms.`);
      throw error instanceof SetteeError
        ? error
        : new SetteeError('unreachable', 'The connection to the server broke.');
    } finally {
      clearTimeout(timer);
      ending.abort();
    }
  }
}
