// CouchDB's replication endpoints, answered from something that is not CouchDB.
import type { Fields } from '../common/json.js';

/** A database that can be served. Results are JSON text, so that bodies pass through unchanged. */
export interface Source {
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

export function reply(json: BodyInit, status = 200): Response {
  return new Response(json, { status, headers: { 'content-type': 'application/json' } });
}

export function complaint(status: number, error: string, reason: string): Response {
  return reply(JSON.stringify({ error, reason }), status);
}

export function complaintAbout(thrown: unknown): Response {
  if (thrown instanceof SyntaxError || thrown instanceof URIError)
    return complaint(400, 'bad_request', thrown.message);
  const { status = 500, name, message } = thrown as Error & { status?: number };
  return complaint(status, name, message);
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
export async function answer(source: Source, request: Request, path: string[]): Promise<Response> {
  const query = parameters(new URL(request.url));
  const body = await request.text();
  const options = () => ({ ...query, ...(body && (JSON.parse(body) as Fields)) });
  switch (path.join('/')) {
    case '_changes':
      return feed(source, options());
    case '_revs_diff':
      return reply(await source.revsDiff(body));
    case '_bulk_get':
      return reply(await source.bulkGet(options()));
    case '_bulk_docs':
      return reply(await source.bulkDocs(body), 201);
    case '_all_docs':
      return reply(await source.allDocs(options()));
  }
  const idLength = path[0] === '_design' || path[0] === '_local' ? 2 : 1;
  const [id, name, rev] = [
    path.slice(0, idLength).join('/'),
    path.slice(idLength).join('/'),
    query.rev as string | undefined,
  ];
  if (request.method === 'GET' || request.method === 'HEAD') {
    return name
      ? new Response(await source.getAttachment(id, name, rev))
      : reply(await source.get(id, query));
  }
  if (request.method === 'PUT' && !name) return reply(await source.put(id, body, rev), 201);
  if (request.method === 'DELETE' && !name) return reply(await source.put(id, '{"_deleted":true}', rev));
  return complaint(405, 'method_not_allowed', 'Only what replication needs is served here.');
}

async function feed(
  source: Source,
  { feed = 'normal', heartbeat, timeout, filter, selector, doc_ids, ...rest }: Fields,
): Promise<Response> {
  if (
    (feed !== 'normal' && feed !== 'longpoll') ||
    (filter !== undefined && filter !== '_selector' && filter !== '_doc_ids')
  ) {
    return complaint(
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
  let page = await source.changes(options);
  if (feed === 'normal' || !page.isEmpty) return reply(page.json);

  const ended = new AbortController();
  const bytes = (text: string) => new TextEncoder().encode(text);
  const wait = async (stream: ReadableStreamDefaultController<Uint8Array>) => {
    const tick = heartbeat ? () => stream.enqueue(bytes('\n')) : () => ended.abort();
    const timer = setInterval(tick, Math.min(Number(heartbeat ?? timeout) || LONGEST_WAIT, LONGEST_WAIT));
    ended.signal.addEventListener('abort', () => clearInterval(timer));
    try {
      while (page.isEmpty && !ended.signal.aborted) {
        await source.changed(page.lastSeq, ended.signal);
        page = await source.changes({ ...options, since: page.lastSeq });
      }
      stream.enqueue(bytes(page.json));
      stream.close();
    } finally {
      ended.abort();
    }
  };
  return reply(
    new ReadableStream<Uint8Array>({
      start: (stream) => void wait(stream).catch((error) => stream.error(error)),
      cancel: () => ended.abort(),
    }),
  );
}
