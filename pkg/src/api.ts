// What every entry point exports, beside its own `open`.
export type { ImportSource } from './backup/source.js';
export type { ExportOptions, ImportResult } from './backup/transfer.js';
export type { StorageReport } from './backup/upkeep.js';
export type { Collection } from './collection.js';
export type { CompactOptions, Database, DatabaseInfo } from './database.js';
export {
  type CollectionDefinition,
  type CollectionView,
  type DatabaseTypes,
  type EventView,
  type FieldsFrom,
  type TypesFrom,
  defineCollection,
} from './definitions.js';
export type * from './document-types.js';
export { type ErrorName, SetteeError } from './errors.js';
export type { FileData } from './files.js';
export type * from './item-types.js';
export type { Fields, Json } from './json.js';
export type * from './options.js';
export type { LiveDocuments, LiveItems } from './query/live-forms.js';
export type { Live } from './query/live.js';
export { keyPrefix } from './query/paging.js';
export type * from './query/types.js';
export { ViewError } from './query/view-error.js';
export { type Rule, type Ruled, type Rules, counter, each, rows, set, text, value } from './rules.js';
export { ValidationError } from './schema/shape.js';
export type { Schema, SchemaIssue, Upgrade } from './schema/types.js';
export type { AppendOptions, Fork, LoggedEvent, StreamEvent, TimelineOptions } from './stream-types.js';
export type { Stream } from './stream.js';
export type { Sync } from './sync/live.js';
export type { Peer } from './sync/peer.js';
export type { DiscardOptions, Refused } from './sync/refused.js';
export type * from './sync/types.js';
export type { Transaction, TransactionCollection } from './transaction.js';
