// What every entry point exports, beside its own `open`.
export type { ImportSource } from '../backup/source.js';
export type { ExportOptions, ImportOptions, ImportResult } from '../backup/transfer.js';
export type { Collection } from './collection.js';
export type { Database, LiveDatabase, Reader } from './database.js';
export type { CollectionReader, StreamReader } from './reader.js';
export type * from '../types/activity.js';
export type * from '../types/database.js';
export {
  type CollectionDefinition,
  type CollectionView,
  type DatabaseTypes,
  type EventView,
  type FieldsFrom,
  type InfoView,
  type TypesFrom,
  defineCollection,
} from '../types/definitions.js';
export type * from '../types/documents.js';
export type * from '../types/end-to-end.js';
export type * from '../types/encryption.js';
export { type ErrorName, SetteeError } from '../common/errors.js';
export type * from '../types/items.js';
export type { Fields, Json } from '../common/json.js';
export type * from '../types/open-options.js';
export type * from '../types/live.js';
export type {
  CommitEvent,
  LogEvent,
  RefusalEvent,
  RequestEvent,
  RetryEvent,
  StatusEvent,
} from '../types/log.js';
export { keyPrefix } from '../query/paging.js';
export type * from '../types/queries.js';
export { ViewError } from '../common/view-error.js';
export { type Rule, type Ruled, type Rules, counter, each, rows, set, text, value } from '../types/rules.js';
export { ValidationError } from '../schema/shape.js';
export type { Schema, SchemaIssue, Upgrade } from '../types/schema.js';
export type * from '../types/search.js';
export type { AppendOptions, Fork, LoggedEvent, StreamEvent, TimelineOptions } from '../types/streams.js';
export type { Stream } from './stream.js';
export type { Sync } from '../sync/live-sync.js';
export type { Peer } from '../sync/peer.js';
export type { DiscardOptions, Refused } from '../sync/refused.js';
export type * from '../types/sync.js';
export type * from '../types/text.js';
export type { Transaction, TransactionCollection } from './transaction.js';
