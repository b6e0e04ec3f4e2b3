// The definitions, options and results of queries. Their names are CouchDB's.
import type { Fields, Json } from '../common/json.js';
import type { Document, IncludeOptions } from './documents.js';

/** Adds a row to a view. Both arguments are stored as JSON, and a missing one as null. */
export type Emit = (key?: unknown, value?: unknown) => void;

/** Emits the rows of one document. It must depend on nothing else, and not be async. Its parameter may have a type of yours. */
export type MapFunction<Input> = ((input: Input, emit: Emit) => void) | CallableFunction;

/** Reduces rows, given as `[key, id]` pairs and values, or with `rereduce` its own earlier results. */
export type ReduceFunction =
  ((keys: [Json, string][] | null, values: Json[], rereduce: boolean) => unknown) | CallableFunction;

interface ViewBase {
  reduce?: '_count' | '_sum' | '_stats' | ReduceFunction;
  /** Promises to change whenever a helper or a value that the functions use does. Queries then wait less after `open`. */
  version?: string | number;
}

/** A view over documents or items. */
export interface MapView<Input> extends ViewBase {
  from?: undefined;
  map: MapFunction<Input>;
}

/** A view over the grouped rows of another. */
export interface ChainedView extends ViewBase {
  /** The name of a view beside this one that has a `reduce`. */
  from: string;
  /** How those rows are grouped. The default is by whole keys. */
  group_level?: number;
  map: MapFunction<ReducedRow>;
}

/** The fields of a Mango index, most significant first. */
export type IndexDefinition = readonly string[] | { fields: readonly string[] };

/** What `createIndex` is to index. Either direction serves both. */
export interface IndexRequest {
  fields: readonly (string | Readonly<Partial<Record<string, 'asc' | 'desc'>>>)[];
  /** The default is made from the fields. */
  name?: string;
  /** A second name that `use_index` accepts. No design document is written. */
  ddoc?: string;
  type?: 'json';
}

/** The argument of `createIndex`. As in PouchDB, the members may be inside `index` or beside it. */
export type CreateIndexRequest = IndexRequest | ({ index: IndexRequest } & Omit<IndexRequest, 'fields'>);

/** The result of `createIndex`. */
export interface CreateIndexResult {
  result: 'created' | 'exists';
  /** Its `ddoc`. */
  id: string | null;
  name: string;
}

/** A Mango index, as `getIndexes` lists it. */
export interface IndexDescription {
  /** Null for those that cannot be deleted: the one of ids, and those given to `open`. */
  ddoc: string | null;
  name: string;
  type: 'special' | 'json';
  def: { fields: Record<string, 'asc'>[] };
}

/** The result of `getIndexes`. */
export interface IndexList {
  total_rows: number;
  indexes: IndexDescription[];
}

/** The argument of `deleteIndex`: an entry of `getIndexes`, or its name. */
export type IndexName = string | (Partial<IndexDescription> & { name: string });

/** What can be declared over plain documents, or over a collection. */
export interface QueryDefinitions<Input> {
  views?: Record<string, MapView<Input> | ChainedView>;
  /** They speed up `find`, and never change its result. */
  indexes?: Record<string, IndexDefinition>;
}

/** The options of `query`. */
export interface QueryOptions extends IncludeOptions {
  key?: unknown;
  keys?: readonly unknown[];
  startkey?: unknown;
  endkey?: unknown;
  startkey_docid?: string;
  endkey_docid?: string;
  /** CouchDB's other spellings of the four. */
  start_key?: unknown;
  end_key?: unknown;
  start_key_doc_id?: string;
  end_key_doc_id?: string;
  inclusive_end?: boolean;
  descending?: boolean;
  skip?: number;
  limit?: number;
  reduce?: boolean;
  group?: boolean;
  group_level?: number;
  /** Adds each row's document, or the one that its value names by `_id`. */
  include_docs?: boolean;
  /** With false, reads the index as it is. `'lazy'` does too, and then lets it catch up. */
  update?: boolean | 'lazy';
  /** The older spelling of `update`: `'ok'` for false, and `'update_after'` for `'lazy'`. */
  stale?: 'ok' | 'update_after';
  update_seq?: boolean;
}

/** A row of a reduced view. */
export interface ReducedRow<Value = Json, Key = Json> {
  key: Key;
  value: Value;
}

/** A row of a view. A reduced one has no `id`. */
export interface ViewRow<Value = Json, Key = Json, Doc = Document> extends ReducedRow<Value, Key> {
  id?: string;
  /** The scope of its item, if the query was given `scopes`. */
  scope?: string;
  doc?: Doc | null;
}

/** The result of `query`. A reduced one has only `rows`. */
export interface QueryResult<Value = Json, Key = Json, Doc = Document> {
  total_rows?: number;
  offset?: number;
  update_seq?: number;
  rows: ViewRow<Value, Key, Doc>[];
}

/** The options of `page`. */
export type PageOptions = Omit<QueryOptions, 'keys'> & { limit: number };

/** The result of `page`. */
export interface Page<Value = Json, Key = Json, Doc = Document, Options = PageOptions> extends QueryResult<
  Value,
  Key,
  Doc
> {
  /** The options that give the next page, unless this is the last. */
  next?: Options;
}

/** A Mango selector. `docs/guides/queries.md` lists the operators. */
export type Selector = Readonly<Fields>;

/** The argument of `find`. */
export interface FindRequest {
  selector: Selector;
  /** Documents that lack one of these fields are left out. Ties, and results with no `sort`, go by id. */
  sort?: readonly (string | Readonly<Partial<Record<string, 'asc' | 'desc'>>>)[];
  /** Gives only these fields. */
  fields?: readonly string[];
  skip?: number;
  /** There is none unless it is given. */
  limit?: number;
  /** Goes on from where an earlier result ended. */
  bookmark?: string;
  /** The name of an index to prefer, alone or after a design document's as in CouchDB. */
  use_index?: string | readonly string[];
  /** Adds `_conflicts` to plain documents, where the selector can see it too. */
  conflicts?: boolean;
  execution_stats?: boolean;
}

/** The result of `find`. */
export interface FindResult<Doc = Document> {
  docs: Doc[];
  /** Present if there was a `limit`. */
  bookmark?: string;
  /** Present if `use_index` named a design document's index, and there is none of that name here. */
  warning?: string;
  execution_stats?: { total_docs_examined: number; results_returned: number };
}

/** How a `find` would be answered. */
export interface Explanation {
  /** The declared index that is read, or null if documents are read directly. */
  index: string | null;
  /** The fields that narrow down what is read. With none, everything may be. */
  narrowed: string[];
  /** How many separate stretches are read. */
  ranges: number;
  /** Whether candidates come in the result's order, so that reading stops at the limit. */
  ordered: boolean;
}

/** How far a view, a Mango index or a search index has got. */
export interface IndexStatus {
  name: string;
  /** Absent for one over plain documents. */
  collection?: string;
  /** Present for the second ordering of an index, which reads across all scopes have had built. */
  scopes?: '*';
  type: 'view' | 'index' | 'search';
  /** In all scopes together. */
  rows: number;
  /** From 0 to 1, where it is up to date. */
  progress: number;
}
