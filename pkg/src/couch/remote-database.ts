// What the patterns ask of one CouchDB database. Ids travel in bodies, where any text is safe.
import { fromBase64 } from '../common/bytes.js';
import { sleep } from '../common/delays.js';
import { SetteeError, ignore } from '../common/errors.js';
import { type Fields, encode, isObject, tryParse } from '../common/json.js';
import { lockNameFor } from '../common/web-locks.js';
import type { Change, Document } from '../types/documents.js';
import type { Log } from '../types/log.js';
import { Client, type ServerOptions, type ServerUrl } from './client.js';
import { withLargeBody } from './http.js';
import { withInlineFiles } from './inline-files.js';
import type { LongIntegers } from './long-integers.js';
import { type ReplyError, isAboutDocument, means } from './replies.js';
import { decodeChunks } from './response.js';
import type { Reply, Session } from './session.js';
import { isAddressable } from './url.js';

/** A position in a changes feed. Only its database can read it. */
export type Seq = string | number;

export interface RevisionId {
  id: string;
  rev: string;
}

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
  /** About how many rows follow. */
  pending?: number;
}

/** What became of one document of a batch. */
export type WriteResult = { rev: string; error?: undefined } | { error: ReplyError };

interface JsonReply {
  status: number;
  /** Undefined if it is no JSON. */
  body: unknown;
}

/** How long to go without asking a feed, while no request may stay open. */
const POLL_PAUSE = 2000;

function unexpected(): SetteeError {
  return new SetteeError('bad_response', 'The reply was cut short, or did not come from CouchDB.');
}

function listOf<T>(value: unknown): T[] {
  if (!Array.isArray(value) || !value.every(isObject)) throw unexpected();
  return value as T[];
}

export class RemoteDatabase {
  readonly #client: Client;
  readonly #integers: LongIntegers | undefined;

  constructor(url: ServerUrl, options: ServerOptions, integers?: LongIntegers, log?: Log) {
    this.#client = new Client(url, options, log);
    this.#integers = integers;
  }

  /** Differs whenever a validator might judge differently. It may be a secret. */
  async identity(signal?: AbortSignal): Promise<string> {
    return (await this.#client.run((session) => session.user(signal), signal)).identity;
  }

  /** Equal in tabs that reach one URL as one user. */
  async fingerprint(): Promise<string> {
    const { url, login } = await this.#client.destination();
    return lockNameFor('server', `${url} ${login.identity}`);
  }

  async changes({ selector, wait, ...query }: FeedQuery, signal?: AbortSignal): Promise<FeedPage> {
    const release = wait ? await this.#client.run((session) => session.reserveWait(), signal) : undefined;
    if (wait && !release) await sleep(POLL_PAUSE, signal);
    const parameters = new URLSearchParams({
      since: String(query.since),
      limit: String(query.limit),
      include_docs: String(query.include_docs ?? false),
      feed: release ? 'longpoll' : 'normal',
      heartbeat: String(Math.ceil(this.#client.timeout / 3)),
      ...(selector && { filter: '_selector' }),
    });
    const { results, last_seq, pending } = await this.ask(
      `_changes?${parameters}`,
      { selector },
      signal,
    ).finally(release);
    if (typeof last_seq !== 'string' && typeof last_seq !== 'number') throw unexpected();
    return { results: listOf(results), last_seq, pending: typeof pending === 'number' ? pending : undefined };
  }

  /** The winning revision of each, with `_conflicts`. Undefined stands for one that is missing or deleted. */
  async read<T extends object = Fields>(
    keys: string[],
    signal?: AbortSignal,
  ): Promise<(Document<T> | undefined)[]> {
    if (keys.length === 0) return [];
    const reply = await this.ask('_all_docs?include_docs=true&conflicts=true', { keys }, signal);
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
    const results = listOf<Fields>((await this.ask('_all_docs/queries', { queries }, signal)).results);
    if (results.length !== ranges.length) throw unexpected();
    return results.map(({ rows }) => listOf<{ doc?: Document | null }>(rows).flatMap((row) => row.doc ?? []));
  }

  /**
   * The leaves that each revision has become, tombstones too. A cluster asks every copy before it gives none, as it
   * does not for a range.
   */
  leaves(docs: RevisionId[], signal?: AbortSignal): Promise<Document[]> {
    return this.#bulkGet('latest=true', docs, signal);
  }

  /** The base64 of an attachment, in one revision or else in each live leaf that has it. */
  async inlineAttachments(
    document: { id: string; rev?: string },
    name: string,
    signal?: AbortSignal,
  ): Promise<string[]> {
    const leaves = await this.#bulkGet('attachments=true', [document], signal);
    const contents = leaves.map(
      (leaf) => !leaf._deleted && (leaf._attachments?.[name] as Fields | undefined)?.data,
    );
    return contents.filter((data) => typeof data === 'string');
  }

  /** Undefined if the server lacks it. */
  async attachment({ id, rev }: RevisionId, name: string, signal?: AbortSignal): Promise<Blob | undefined> {
    const path = `${encodeURIComponent(id)}/${encodeURIComponent(name)}?rev=${encodeURIComponent(rev)}`;
    if (!isAddressable(path, [id, name])) {
      const [data] = await this.inlineAttachments({ id, rev }, name, signal);
      return data === undefined ? undefined : new Blob([fromBase64(data)]);
    }
    const get = (session: Session) => session.send(new Request(`${session.url}/${path}`, { signal }));
    try {
      return new Blob((await this.#client.run(get, signal)).chunks as BlobPart[]);
    } catch (error) {
      if (!means(error, 'absent')) throw error;
      return undefined;
    }
  }

  async #bulkGet(
    query: string,
    docs: { id: string; rev?: string }[],
    signal?: AbortSignal,
  ): Promise<Document[]> {
    if (docs.length === 0) return [];
    const results = listOf<Fields>((await this.ask(`_bulk_get?${query}`, { docs }, signal)).results);
    const outcomes = results.flatMap((result) => listOf<{ ok?: Document; error?: Fields }>(result.docs));
    if (results.length < docs.length || outcomes.some(({ ok, error }) => !ok && error?.error !== 'not_found'))
      throw unexpected();
    return outcomes.flatMap(({ ok }) => ok ?? []);
  }

  async lacksAny(revisions: RevisionId[], signal?: AbortSignal): Promise<boolean> {
    if (revisions.length === 0) return false;
    const asked = Object.fromEntries(revisions.map(({ id, rev }) => [id, [rev]]));
    const reply = await this.ask('_revs_diff', asked, signal);
    return revisions.some(({ id }) => Object.hasOwn(reply, id));
  }

  /** Resolves to undefined on a conflict. A cluster that stored too few copies has not `confirmed` the write. */
  async write(
    document: { _id: string } & Fields,
    signal?: AbortSignal,
  ): Promise<{ rev: string; confirmed: boolean } | undefined> {
    if (document._id.startsWith('_local/')) {
      const reply = await this.#request('', document, signal).catch(ignore('conflict'));
      if (!reply) return undefined;
      if (!isObject(reply.body) || typeof reply.body.rev !== 'string') throw unexpected();
      return { rev: reply.body.rev, confirmed: reply.status !== 202 };
    }
    // As a batch of one, since a validator's 401 or 403 could not be told from that of a failed login.
    const { rows, confirmed } = await this.writeMany([document], signal);
    const row = rows[0] as WriteResult;
    if (!row.error) return { rev: row.rev, confirmed };
    if (row.error.meaning !== 'conflict') throw row.error;
    return undefined;
  }

  /** The error of a row means a verdict or a conflict. Any other fails the call, though the rest may be stored. */
  writeMany(docs: object[], signal?: AbortSignal): Promise<{ rows: WriteResult[]; confirmed: boolean }> {
    return this.#bulkDocs({ docs }, docs.length, signal);
  }

  /** As `writeMany`, for one document. `files` has the bytes of those of its `_attachments` that are no stubs. */
  async writeWithFiles(
    document: Fields,
    files: ReadonlyMap<string, Blob>,
    signal?: AbortSignal,
  ): Promise<WriteResult> {
    const body = await withInlineFiles(document, files, (value) => this.#encode(value));
    return (await this.#bulkDocs(body, 1, signal)).rows[0] as WriteResult;
  }

  async #bulkDocs(
    request: object | Blob,
    count: number,
    signal?: AbortSignal,
  ): Promise<{ rows: WriteResult[]; confirmed: boolean }> {
    const write = async (session: Session) => {
      const { status, body } = await this.#send(session, '_bulk_docs', request, signal);
      const results = listOf<Fields>(body);
      const failed = results.filter((row) => row.error !== undefined);
      if (results.length !== count) throw unexpected();
      const { errors } = await session.judge(failed, signal);
      const fault = errors.find((error) => !isAboutDocument(error));
      if (fault) throw fault;
      const toRow = ({ error, rev }: Fields): WriteResult => {
        if (error !== undefined) return { error: errors.shift() as ReplyError };
        if (typeof rev !== 'string') throw unexpected();
        return { rev };
      };
      return { rows: results.map(toRow), confirmed: status !== 202 };
    };
    return this.#client.run(write, signal);
  }

  async readLocal(name: string, signal?: AbortSignal): Promise<Fields | undefined> {
    const path = `_local/${encodeURIComponent(name)}`;
    const found = await this.ask(path, undefined, signal).catch((error: unknown) => {
      if (!means(error, 'absent')) throw error;
    });
    if (found && found._id !== `_local/${name}`) throw unexpected();
    return found ?? undefined;
  }

  /** One request as it is, with the client's login and retries. `path` goes on from the database's URL. */
  exchange(method: string, path: string, body?: string): Promise<Reply> {
    return this.#client.run((session) =>
      session.send(new Request(`${session.url}/${path}`, { method, body }), { uploadBytes: body?.length }),
    );
  }

  /** A GET, or with a body a POST, whose reply is an object. */
  async ask(path: string, body?: object, signal?: AbortSignal): Promise<Fields> {
    const reply = (await this.#request(path, body, signal)).body;
    if (!isObject(reply)) throw unexpected();
    return reply;
  }

  #request(path: string, body: object | undefined, signal?: AbortSignal): Promise<JsonReply> {
    return this.#client.run((session) => this.#send(session, path, body, signal), signal);
  }

  #encode(value: unknown): string {
    const encoded = encode(value, 'request');
    return this.#integers?.reveal(encoded) ?? encoded;
  }

  /** A GET, or with a body a POST. A Blob holds JSON. */
  async #send(
    session: Session,
    path: string,
    json: object | undefined,
    signal?: AbortSignal,
  ): Promise<JsonReply> {
    const body = json instanceof Blob ? undefined : json && this.#encode(json);
    const request = new Request(`${session.url}/${path}`, { method: json ? 'POST' : 'GET', body, signal });
    const { status, chunks } = await (json instanceof Blob
      ? session.send(withLargeBody(request, json), { uploadBytes: json.size })
      : session.send(request, { uploadBytes: body?.length }));
    const text = decodeChunks(chunks);
    return { status, body: tryParse(this.#integers?.hide(text) ?? text) };
  }
}
