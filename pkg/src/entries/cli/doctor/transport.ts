// Checks that whatever stands before CouchDB lets a sync's requests through, whole and at once.
//
// No request here can store anything. Each write is empty, or is malformed in a way that the server notices last.
import { type Deployment, type Finding, NoAnswer, type Probe, describe, fault, ok } from './deployment.js';

const HEARTBEAT = 200;
/** Forty heartbeats. */
const FEED_PATIENCE = 8000;
/** One could have come with the headers. */
const SIGNS_OF_LIFE = 3;

const REQUESTS: [path: string, probe: Probe, statuses: number[]][] = [
  ['_changes?since=now&limit=1', { json: {} }, [200]],
  ['_revs_diff', { json: {} }, [200]],
  ['_bulk_get', { json: { docs: [] } }, [200]],
  ['_all_docs', { json: { keys: [] } }, [200]],
  ['_bulk_docs', { json: { docs: [], new_edits: false } }, [201, 202]],
  ['_local/settee-doctor', { method: 'PUT', json: [] }, [400]],
];

export async function checkRequests(deployment: Deployment): Promise<Finding> {
  const blocked = [];
  for (const [path, probe, statuses] of REQUESTS) {
    const answer = await deployment.ask(path, probe).catch((error: NoAnswer) => error);
    if (!(answer instanceof NoAnswer) && statuses.includes(answer.status) && answer.json !== undefined)
      continue;
    const outcome = answer instanceof NoAnswer ? `no answer (${answer.code})` : describe(answer);
    blocked.push(`${probe.method ?? 'POST'} ${path.split(/[?/]/)[0]} gets ${outcome}`);
  }
  if (blocked.length === 0) return ok('Every kind of request that a sync makes gets through.');
  return fault(
    `${blocked.join(', and ')}.`,
    "Have the gateway pass GET, POST and PUT for every path under the database's.",
  );
}

export async function checkFeed(deployment: Deployment): Promise<Finding> {
  // The filter keeps the request waiting, however busy the database is.
  const path = `_changes?feed=longpoll&since=now&heartbeat=${HEARTBEAT}&filter=_doc_ids`;
  const signal = AbortSignal.timeout(FEED_PATIENCE);
  try {
    const response = await deployment.open(
      path,
      { json: { doc_ids: [`settee-doctor-${crypto.randomUUID()}`] } },
      signal,
    );
    let signs = 0;
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>)
      if (response.ok && chunk.includes(0x0a) && ++signs === SIGNS_OF_LIFE)
        return ok('The changes feed arrives as it is written.');
  } catch {
    if (signal.aborted) {
      return fault(
        'The heartbeats of the changes feed do not arrive, so an idle sync takes the server for dead. Something buffers the reply.',
        'Turn off buffering and compression for _changes in the gateway. In nginx, set proxy_buffering off.',
      );
    }
  }
  return fault(
    'A request that waits for changes is ended early.',
    'Have the gateway keep _changes open for a minute or more. In nginx, that is proxy_read_timeout.',
  );
}

interface Limit {
  what: string;
  /** In bytes. */
  needed: number;
  /** A `_bulk_docs` with a thing of this size. */
  body: (bytes: number) => object;
  /** CouchDB's name for going over it. Without one, any failure counts. */
  error?: string;
  remedy: string;
}

/** CouchDB checks a document's size, and then finds that it has no revision. Any other server finds the second one malformed. */
const unstorable = (document: object) => ({
  new_edits: false,
  docs: [{ _id: 'settee-doctor', ...document }, { _malformed: true }],
});

const LIMITS: Limit[] = [
  {
    what: 'A request',
    needed: 6_000_000,
    body: (bytes) => ({ new_edits: false, docs: [], padding: 'x'.repeat(bytes) }),
    remedy:
      'Allow bodies of 8 MB or more. In nginx, that is client_max_body_size, and in CouchDB [chttpd] max_http_request_size.',
  },
  {
    what: 'A document',
    needed: 1_000_000,
    body: (bytes) => unstorable({ padding: 'x'.repeat(bytes) }),
    error: 'document_too_large',
    remedy: "Raise CouchDB's [couchdb] max_document_size. Its default is 8000000.",
  },
  {
    what: 'An attachment',
    needed: 4 * 2 ** 20,
    body: (bytes) => unstorable({ _attachments: { data: { data: Buffer.alloc(bytes).toString('base64') } } }),
    error: 'attachment_too_large',
    remedy: "Raise CouchDB's [couchdb] max_attachment_size to 4194304 or more.",
  },
];

const inWords = (bytes: number) =>
  bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${Number((bytes / 1e6).toFixed(1))} MB`;

async function checkLimit(
  deployment: Deployment,
  { what, needed, body, error, remedy }: Limit,
): Promise<Finding[]> {
  const fits = async (bytes: number) => {
    // A gateway may close the connection in place of answering.
    const answer = await deployment.ask('_bulk_docs', { json: body(bytes) }).catch(() => undefined);
    return error ? answer?.body.error !== error : Array.isArray(answer?.json);
  };
  let refused: number | undefined;
  for (let bytes = needed; bytes > 1000 && !(await fits(bytes)); bytes >>= 1) refused = bytes;
  if (refused === undefined) return [];
  return [
    fault(
      `${what} of ${inWords(refused)} does not get through, and Settee sends up to ${inWords(needed)}.`,
      remedy,
    ),
  ];
}

export async function checkSizes(deployment: Deployment): Promise<Finding[]> {
  const faults = [];
  for (const limit of LIMITS) faults.push(...(await checkLimit(deployment, limit)));
  return faults.length > 0
    ? faults
    : [ok('Requests, documents and attachments may be as large as Settee needs.')];
}
