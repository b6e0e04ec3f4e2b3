// The options and results of plain documents. Their names are CouchDB's and PouchDB's.
import type { SetteeError } from '../common/errors.js';
import type { Fields } from '../common/json.js';

/** The content of a file. A string is base64, as in CouchDB's JSON, or a data URL. */
export type FileData = Blob | BufferSource | string;

/** An attachment as a document lists it. Without `data` it is a stub, which stands for the stored file. */
export interface Attachment {
  content_type?: string;
  data?: FileData;
  stub?: boolean;
  digest?: string;
  length?: number;
  revpos?: number;
}

/** The reserved members that a write may carry. */
export interface DocumentMeta {
  _id?: string;
  _rev?: string;
  _deleted?: boolean;
  _attachments?: Record<string, Attachment>;
  /** The revision's history, newest first. */
  _revisions?: { start: number; ids: string[] };
}

/** A stored document. */
export type Document<T extends object = Fields> = T &
  DocumentMeta & {
    _id: string;
    _rev: string;
    _conflicts?: string[];
    _deleted_conflicts?: string[];
    _revs_info?: { rev: string; status: 'available' | 'deleted' | 'missing' }[];
  };

/** A write that succeeded. */
export interface Written {
  ok: true;
  id: string;
  rev: string;
}

/** A document of a batch that was not written. */
export type NotWritten = SetteeError & { error: true; id: string };

/** What to include with each document. */
export interface IncludeOptions {
  /** Adds `_conflicts`: the live revisions that lost. */
  conflicts?: boolean;
  /** Gives attachments with their `data`, in base64. */
  attachments?: boolean;
  /** Gives that data as Blobs. */
  binary?: boolean;
}

/** The options of `get`. */
export interface GetOptions extends IncludeOptions {
  rev?: string;
  /** Adds `_revisions`. */
  revs?: boolean;
  revs_info?: boolean;
  deleted_conflicts?: boolean;
  /** Makes a revision stand for the leaves that descend from it. */
  latest?: boolean;
}

/** One result of `get` with `open_revs`. */
export type OpenRevision<T extends object = Fields> = { ok: Document<T> } | { missing: string };

/** The argument of `bulkGet`. An entry without `rev` gives every leaf. */
export interface BulkGetOptions extends Omit<GetOptions, 'rev'> {
  docs: { id: string; rev?: string }[];
}

/** The result of `bulkGet`. */
export interface BulkGetResult<T extends object = Fields> {
  results: {
    id: string;
    docs: (
      { ok: Document<T> } | { error: { id: string; rev: string | null; error: string; reason: string } }
    )[];
  }[];
}

/** The options of `allDocs`. Ids sort by their UTF-8 bytes. */
export interface AllDocsOptions extends IncludeOptions {
  include_docs?: boolean;
  key?: string;
  keys?: string[];
  startkey?: string;
  endkey?: string;
  /** CouchDB's other spellings of the two. */
  start_key?: string;
  end_key?: string;
  inclusive_end?: boolean;
  descending?: boolean;
  skip?: number;
  limit?: number;
  update_seq?: boolean;
}

/** A row of `allDocs`. Only `keys` gives rows for deleted and unknown documents. */
export type AllDocsRow<T extends object = Fields> =
  | {
      id: string;
      key: string;
      value: { rev: string; deleted?: true };
      doc?: Document<T> | null;
      error?: undefined;
    }
  | { key: string; error: 'not_found'; id?: undefined; value?: undefined; doc?: undefined };

/** The result of `allDocs`. */
export interface AllDocsResult<T extends object = Fields> {
  total_rows: number;
  offset: number;
  update_seq?: number;
  rows: AllDocsRow<T>[];
}

/** The options of `changes`. */
export interface ChangesOptions<T extends object = Fields> extends IncludeOptions {
  since?: number | 'now';
  limit?: number;
  descending?: boolean;
  include_docs?: boolean;
  doc_ids?: string[];
  /** Lists only the revisions whose own body, with `_id` and `_deleted`, matches this Mango selector. */
  selector?: Readonly<Fields>;
  /** Lists only the revisions for which this gives a true value. It gets deletions too, and cannot be async. */
  filter?(this: void, document: Document<T>): unknown;
  /** `all_docs` lists every leaf, not only the winner. */
  style?: 'main_only' | 'all_docs';
}

/** The options of `subscribe`. `since` is `'now'` unless given. */
export interface SubscribeOptions<T extends object = Fields> extends Omit<
  ChangesOptions<T>,
  'limit' | 'descending'
> {
  /** Told if the subscription fails, which ends it. Without this, the error is reported as uncaught. */
  onError?: (error: Error) => void;
}

/** The latest write to one document. */
export interface Change<T extends object = Fields> {
  id: string;
  seq: number;
  changes: { rev: string }[];
  deleted?: true;
  /** The document has left this device, but was not deleted: it was purged, evicted, or left a sync's selector. */
  purged?: true;
  doc?: Document<T>;
}

/** The result of `changes`. */
export interface ChangesResult<T extends object = Fields> {
  results: Change<T>[];
  last_seq: number;
}

/** The result of `revsDiff`. Documents that lack nothing are left out. */
export type RevsDiffResult = Record<string, { missing: string[]; possible_ancestors?: string[] }>;

/** A document whose concurrent revisions could not be merged. A loser may be a deletion. */
export interface DocumentConflict<T extends object = Fields> {
  id: string;
  winner: Document<T>;
  losers: Document<T>[];
}

/** What `evict` did. */
export interface Eviction {
  evicted: string[];
  /** These have something unsent or refused, and stay. */
  kept: string[];
}
