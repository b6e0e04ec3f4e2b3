// Reads whose results stay current.
import type { Fields, Json } from '../common/json.js';
import type { Difference, ItemChangesOptions, ItemChangesResult, ItemInfo } from './activity.js';
import type { AllDocsOptions, AllDocsResult, Document, GetOptions } from './documents.js';
import type { Item, ListOptions, ReadOptions, ScopeOptions, ScopesOptions, Version } from './items.js';
import type {
  FindRequest,
  FindResult,
  IndexStatus,
  PageOptions,
  QueryOptions,
  QueryResult,
  Selector,
  ViewRow,
} from './queries.js';
import type { DocumentHit, SearchHit, SearchOptions } from './search.js';
import type { CheckedFind, SortPart, ViewTypos, Without } from './typos.js';

/** A result that stays current. It is a Svelte store, and fits React's `useSyncExternalStore`. */
export interface Live<T> {
  /** Calls `listener` at once, and whenever the value, `loading` or `error` changes. Returns a function that stops it. */
  readonly subscribe: (listener: (value: T | undefined) => void) => () => void;
  /** The latest value. It is the same object until the result changes, and undefined before the first. */
  readonly getSnapshot: () => T | undefined;
  /** Why the last read failed. The value stays as it was, and the next commit brings another try. */
  readonly error: Error | undefined;
  /** True until the first read has ended. Nothing is read until there is a subscriber. */
  readonly loading: boolean;
}

/** The first pages of a view, as one list that stays current. */
export interface LivePage<Value = Json, Key = Json, Doc = Document> extends Live<{
  rows: ViewRow<Value, Key, Doc>[];
  hasMore: boolean;
}> {
  /** Adds a page, unless one is on its way. Resolves once the value has it, or `error` says why not. */
  readonly more: () => Promise<void>;
}

/** Reads of plain documents that follow local writes, sync and other tabs. */
export interface LiveDocuments<View extends string = string> {
  /** The value is undefined while the document is missing or deleted. */
  get<T extends object = Fields>(id: string, options?: GetOptions): Live<Document<T>>;
  /** The live form of `allDocs`. */
  allDocs<T extends object = Fields>(options?: AllDocsOptions): Live<AllDocsResult<T>>;
  /** The live form of `query`. */
  query<Value = Json, Key = Json, T extends object = Fields, Name extends string = string>(
    view: Name & Without<ViewTypos<View, Name>>,
    options?: QueryOptions,
  ): Live<QueryResult<Value, Key, Document<T>>>;
  /** A list that starts with one page of `limit` rows, and grows by as many. */
  page<Value = Json, Key = Json, T extends object = Fields>(
    view: View,
    options: PageOptions,
  ): LivePage<Value, Key, Document<T>>;
  /** The live form of `find`. */
  find<T extends object = Fields>(request: FindRequest): Live<FindResult<Document<T>>>;
  /** The live form of `search`. */
  search<T extends object = Fields>(text: string, options?: SearchOptions): Live<DocumentHit<T>[]>;
  /** The progress of every view and index. */
  indexes(): Live<IndexStatus[]>;
}

/** Reads of items that follow local writes, sync and other tabs. */
export interface LiveItems<T extends object = Fields, View extends string = string, Shape = unknown> {
  /** The value is undefined while there is no such item. */
  get(id: string, options?: ReadOptions): Live<Item<T>>;
  /** The live form of `all`. */
  all(options?: ListOptions): Live<Item<T>[]>;
  /** The live form of `query`. */
  query<Value = Json, Key = Json, Name extends string = string>(
    view: Name & Without<ViewTypos<View, Name>>,
    options?: QueryOptions & ScopesOptions,
  ): Live<QueryResult<Value, Key, Item<T>>>;
  /** A list that starts with one page of `limit` rows, and grows by as many. */
  page<Value = Json, Key = Json>(
    view: View,
    options: PageOptions & ScopesOptions,
  ): LivePage<Value, Key, Item<T>>;
  /** The live form of `find`. */
  find<
    const Given extends Selector,
    const Sorted extends SortPart = never,
    const Named extends string = never,
  >(
    request: CheckedFind<Shape, Given, Sorted, Named>,
  ): Live<FindResult<Item<T>>>;
  /** The live form of `search`. */
  search(text: string, options?: SearchOptions & ScopesOptions): Live<SearchHit<T>[]>;
  /** The live form of `info`. */
  info(id: string, options?: ScopeOptions): Live<ItemInfo>;
  info(ids: readonly string[], options?: ScopeOptions): Live<(ItemInfo | undefined)[]>;
  /** The live form of `changes`: all that has changed after `since`. */
  changes(options?: ItemChangesOptions): Live<ItemChangesResult<T>>;
  /** The live form of `diff`. Without `to`, it follows the item. */
  diff(id: string, from: Version, to?: Version, options?: ScopeOptions): Live<Difference[]>;
}
