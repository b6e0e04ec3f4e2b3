// CouchDB's replication endpoints, answered from something that is not CouchDB.
import { utf8 } from '../common/bytes.js';
import type { Fields } from '../common/json.js';

/** A database that can be served. Results are JSON text, so that bodies pass through unchanged. */
export interface ReplicationBackend {
  changes(options: Fields): Promise<{ json: string; isEmpty: boolean; lastSeq: unknown }>;
  /** Resolves when there may be changes after `since`, or the signal aborts. */
  changed(since: unknown, signal: AbortSignal): Promise<void>;
  revsDiff(body: string): Promise<string>;
  bulkGet(options: Fields): Promise<string>;
  bulkDocs(body: string): Promise<string>;
  allDocs(options: Fields): Promise<string>;
  get(id: string, options: Fields): Promise<string>;
  /** Writes or deletes a document. */
  put(id: string, body: string, rev: string | undefined): Promise<string>;
  getAttachment(id: string, name: string, rev: string | undefined): Promise<Blob>;
}

const LONGEST_WAIT = 60_000;
/** Parameters that are plain text. The rest are JSON, as `true` and `10` are. */
const TEXT_PARAMETERS = new Set(['rev', 'filter', 'feed', 'style']);

export function jsonResponse(json: BodyInit, status = 200): Response {
  return new Response(json, { status, headers: { 'content-type': 'application/json' } });
}

export function errorResponse(status: number, error: string, reason: string): Response {
  return jsonResponse(JSON.stringify({ error, reason }), status);
}

export function errorResponseFor(thrown: unknown): Response {
  if (thrown instanceof SyntaxError || thrown instanceof URIError)
    return errorResponse(400, 'bad_request', thrown.message);
  const { status = 500, name, message } = thrown as Error & { status?: number };
  return errorResponse(status, name, message);
}

function parameters(url: URL): Fields {
  const read = (name: string, text: string): unknown =>
    TEXT_PARAMETERS.has(name) || text === 'now' || text === 'all' ? text : JSON.parse(text);
  const entries = [...url.searchParams].map(([name, text]) => {
    try {
      return [name, read(name, text)];
    } catch {
      return [name, text];
    }
  });
  return Object.fromEntries(entries) as Fields;
}

/** `path` is what follows the database's name, as decoded segments. */
export async function answer(
  backend: ReplicationBackend,
  request: Request,
  path: string[],
): Promise<Response> {
  const query = parameters(new URL(request.url));
  const body = await request.text();
  const options = () => ({ ...query, ...(body && (JSON.parse(body) as Fields)) });
  switch (path.join('/')) {
    case '_changes':
      return feed(backend, options());
    case '_revs_diff':
      return jsonResponse(await backend.revsDiff(body));
    case '_bulk_get':
      return jsonResponse(await backend.bulkGet(options()));
    case '_bulk_docs':
      return jsonResponse(await backend.bulkDocs(body), 201);
    case '_all_docs':
      return jsonResponse(await backend.allDocs(options()));
  }
  const idLength = path[0] === '_design' || path[0] === '_local' ? 2 : 1;
  const [id, name, rev] = [
    path.slice(0, idLength).join('/'),
    path.slice(idLength).join('/'),
    query.rev as string | undefined,
  ];
  if (request.method === 'GET' || request.method === 'HEAD') {
    return name
      ? new Response(await backend.getAttachment(id, name, rev))
      : jsonResponse(await backend.get(id, query));
  }
  if (request.method === 'PUT' && !name) return jsonResponse(await backend.put(id, body, rev), 201);
  if (request.method === 'DELETE' && !name)
    return jsonResponse(await backend.put(id, '{"_deleted":true}', rev));
  return errorResponse(405, 'method_not_allowed', 'Only what replication needs is served here.');
}

async function feed(
  backend: ReplicationBackend,
  { feed = 'normal', heartbeat, timeout, filter, selector, doc_ids, ...rest }: Fields,
): Promise<Response> {
  if (
    (feed !== 'normal' && feed !== 'longpoll') ||
    (filter !== undefined && filter !== '_selector' && filter !== '_doc_ids')
  ) {
    return errorResponse(
      400,
      'bad_request',
      'Only the normal and longpoll feeds, and the _selector and _doc_ids filters, are served here.',
    );
  }
  const options = {
    ...rest,
    ...(filter === '_selector' && { selector }),
    ...(filter === '_doc_ids' && { doc_ids }),
  };
  let page = await backend.changes(options);
  if (feed === 'normal' || !page.isEmpty) return jsonResponse(page.json);

  const ended = new AbortController();
  const wait = async (stream: ReadableStreamDefaultController<Uint8Array>) => {
    const tick = heartbeat ? () => stream.enqueue(utf8('\n')) : () => ended.abort();
    const timer = setInterval(tick, Math.min(Number(heartbeat ?? timeout) || LONGEST_WAIT, LONGEST_WAIT));
    ended.signal.addEventListener('abort', () => clearInterval(timer));
    try {
      while (page.isEmpty && !ended.signal.aborted) {
        await backend.changed(page.lastSeq, ended.signal);
        page = await backend.changes({ ...options, since: page.lastSeq });
      }
      stream.enqueue(utf8(page.json));
      stream.close();
    } finally {
      ended.abort();
    }
  };
  return jsonResponse(
    new ReadableStream<Uint8Array>({
      start: (stream) => void wait(stream).catch((error) => stream.error(error)),
      cancel: () => ended.abort(),
    }),
  );
}
