// `settee/consumer`: handles each change of a database at least once, from a checkpoint that the database holds.
import type { Database } from '../api/database.js';
import { allowing, checkFlag, checkFunction, checkName } from '../common/checks.js';
import { exponentialDelay, sleep } from '../common/delays.js';
import { badRequest } from '../common/errors.js';
import { type Fields, type Json, checkJson, checkObject, rejectUndefined } from '../common/json.js';
import { type OptionNames, knownOptions } from '../common/known-options.js';
import { SERVER_OPTIONS, type ServerOptions, type ServerUrl } from '../couch/client.js';
import { RemoteDatabase } from '../couch/remote-database.js';
import { addressOf } from '../generated/engine.js';
import { matches } from '../query/matches.js';
import { connectionOf } from '../runtime/connection.js';
import { checkEndToEnd } from '../runtime/end-to-end.js';
import type { ItemInfo } from '../types/activity.js';
import type { Document } from '../types/documents.js';
import type { EndToEnd } from '../types/end-to-end.js';
import type { Item } from '../types/items.js';
import type { StreamEvent } from '../types/streams.js';
import { RETRY_OPTIONS, type RetryOptions, type StoredError, retryOptions, toStored } from './failures.js';
import type { ItemActivity } from './follow/activity.js';
import { Bookmarks } from './follow/bookmarks.js';
import { Checkpoint, type SetAside, type Subject, setAside } from './follow/checkpoint.js';
import { Follower, type FollowerOptions } from './follow/follower.js';
import { localDocumentFeed, localDocuments, localItemFeed } from './follow/local-feed.js';
import { serverDocumentFeed, serverItemFeed } from './follow/server-feed.js';
import { SourceReader } from './follow/source-reader.js';
import { type FindBookmarks, type SubjectState, shownOf } from './follow/subjects.js';

export type {
  Follower as Consumer,
  ItemActivity,
  RetryOptions,
  ServerOptions,
  ServerUrl,
  SetAside,
  StoredError,
  Subject,
};

/** The options of `consume`. */
export interface ConsumerOptions extends FollowerOptions, RetryOptions, ServerOptions {
  /** Follows the items of this collection, in every scope, in place of the plain documents. */
  collection?: string;
  /** With `collection`, only the items in these scopes. */
  scopes?: readonly string[];
  /** With `collection` and a server, decrypts its items with what `endToEnd` from `settee/encryption` gives. */
  endToEnd?: EndToEnd;
  /** With `collection`, gives each change all the events of its item. */
  events?: boolean;
  /** With `collection`, says when each item was made and last changed, and by whom. */
  info?: boolean;
  /** With `collection`, says what has happened to each item since the handler last got it. */
  changes?: boolean;
  /** Only what matches this Mango selector. Deletions always pass, since they have no fields to match. */
  selector?: Fields;
  /** Where a consumer that has never run begins. The default is 0, the beginning. */
  since?: 0 | 'now';
}

const OPTIONS: OptionNames<ConsumerOptions> = {
  ...RETRY_OPTIONS,
  ...SERVER_OPTIONS,
  onError: true,
  onSetAside: true,
  collection: true,
  scopes: true,
  endToEnd: true,
  events: true,
  info: true,
  changes: true,
  selector: true,
  since: true,
};

/** The latest state of a document or an item that has changed. */
export interface ConsumedChange<Doc> extends Subject, ItemActivity<Doc> {
  /** Absent if it is `deleted` or `purged`. */
  doc?: Doc;
  /** It was deleted, removed or erased. */
  deleted?: true;
  /** It has left this device, but was not deleted. */
  purged?: true;
  /** Present with the option `events`. */
  events?: StreamEvent<Json>[];
  /** Present with the option `info`, unless the item was erased. */
  info?: ItemInfo;
}

/** Handles one change. If it throws, it is called again. `signal` aborts when the consumer stops. */
export type ChangeHandler<Doc> = (
  change: ConsumedChange<Doc>,
  context: { attempt: number; signal: AbortSignal },
) => unknown;

async function deliver(
  change: SubjectState,
  handler: ChangeHandler<SubjectState['doc']>,
  { attempts, backoff }: Required<RetryOptions>,
  signal: AbortSignal,
): Promise<SetAside[]> {
  for (let attempt = 1; ; attempt++) {
    try {
      // A copy, so that an attempt does not see what the last one did to it.
      await handler(structuredClone(shownOf(change)), { attempt, signal });
      return [];
    } catch (error) {
      // A handler that gave up because of the stop has not failed.
      signal.throwIfAborted();
      if (attempt >= attempts) return [setAside(change, toStored(error))];
    }
    await sleep(exponentialDelay(attempt, backoff), signal);
    signal.throwIfAborted();
  }
}

/** The list is kept on the server, and a handler's error may quote what the server must not read. */
function withoutMessage(entry: SetAside): SetAside {
  const message = 'The handler failed. Its message is not kept, since the items are encrypted.';
  return { ...entry, error: { name: entry.error.name, message } };
}

function checkOptions(options: ConsumerOptions): void {
  const { collection, selector, since = 0 } = options;
  if (collection !== undefined) checkName(collection, 'option `collection`');
  for (const name of ['events', 'info', 'changes'] as const) checkFlag(options[name] ?? false, name);
  for (const name of ['events', 'info', 'changes', 'scopes', 'endToEnd'] as const) {
    if (options[name] && collection === undefined)
      throw badRequest(`The option \`${name}\` needs a \`collection\`.`);
  }
  if (selector !== undefined) checkJson(checkObject(selector, 'option `selector`'), 'selector');
  rejectUndefined(selector);
  if (since !== 0 && since !== 'now') throw badRequest("The option `since` must be 0 or 'now'.");
}

/** A database on this device or on a server, behind one shape. */
function openFeed(
  source: Database | ServerUrl,
  name: string,
  options: ConsumerOptions,
  findBookmarks: FindBookmarks,
) {
  const { collection } = options;
  const selector = options.selector && { $or: [options.selector, { _deleted: true }] };
  const connection = connectionOf(source);
  const shownName = connection?.cipher ? addressOf(connection.salt + name) : name;
  const lockName = (place: string) => JSON.stringify(['settee-consumer', place, shownName]);
  if (connection) {
    if (options.endToEnd)
      throw badRequest(
        'The option `endToEnd` is for a server. A database on this device has it from `open`.',
      );
    const [db, { sharedName }] = [source as Database, connection];
    return {
      connection,
      store: localDocuments(db),
      feed: collection
        ? localItemFeed(db, collection, options, findBookmarks)
        : localDocumentFeed(db, selector),
      // Each database in memory is separate, whatever its name.
      sharedName: sharedName ? async () => lockName(sharedName) : undefined,
    };
  }
  const server = new RemoteDatabase(source as ServerUrl, options);
  return {
    store: server,
    feed: collection
      ? serverItemFeed(
          new SourceReader(server, checkEndToEnd(options.endToEnd)?.cipher),
          collection,
          options,
          findBookmarks,
        )
      : serverDocumentFeed(server, selector),
    sharedName: async () => lockName(await server.fingerprint()),
  };
}

/** Calls `handler` for each item of a collection that changes, one at a time, until it is stopped. */
export function consume<T extends object = Fields>(
  source: Database | ServerUrl,
  name: string,
  handler: ChangeHandler<Item<T>>,
  options: ConsumerOptions & { collection: string },
): Follower;
/** Calls `handler` for each plain document that changes, one at a time, until it is stopped. */
export function consume<T extends object = Fields>(
  source: Database | ServerUrl,
  name: string,
  handler: ChangeHandler<Document<T>>,
  options?: ConsumerOptions,
): Follower;
export function consume(
  source: Database | ServerUrl,
  name: string,
  given: ChangeHandler<never>,
  givenOptions: ConsumerOptions = {},
): Follower {
  checkName(name, "consumer's name");
  const options = knownOptions(givenOptions, OPTIONS, '`consume`');
  checkOptions(options);
  const handler = checkFunction(given, 'handler') as ChangeHandler<SubjectState['doc']>;
  const { collection, selector, since = 0, onSetAside } = options;
  const policy = retryOptions(options);
  const hasScope = allowing(options.scopes, 'scopes');
  const findBookmarks: FindBookmarks = async (items, signal) =>
    (await bookmarks?.find(items, signal)) ?? items;
  const { connection, store, feed, sharedName } = openFeed(source, name, options, findBookmarks);
  const checkpoint = new Checkpoint(store, `settee-consumer:${name}`);
  const bookmarks: Bookmarks | undefined = options.changes
    ? new Bookmarks(store, name, checkpoint)
    : undefined;
  // Fails now if the selector is malformed. A server's items are merged by an engine that may not be loaded yet.
  if (connection && selector) matches(selector, {});
  // A feed filters documents itself, but cannot see into items.
  const isWanted = ({ doc }: SubjectState) => !collection || !selector || !doc || matches(selector, doc);
  const handle = async ([change]: SubjectState[], signal = new AbortController().signal) => {
    if (!change || !hasScope(change.scope ?? '')) return [];
    const faults = change.fault ? [setAside(change, change.fault)] : [];
    if (change.isUnreadable || bookmarks?.hasNews(change) === false) return faults;
    const failed = isWanted(change) ? await deliver(change, handler, policy, signal) : [];
    await bookmarks?.note(change, failed.length > 0);
    if (failed.length === 0) return faults;
    return options.endToEnd ? failed.map(withoutMessage) : failed;
  };
  const begin = async (signal?: AbortSignal) => {
    await bookmarks?.beginEpoch();
    if (since === 'now') await bookmarks?.skipPast(feed, signal);
  };
  const dismiss = async (subjects: Subject[]) => bookmarks?.dismiss(subjects);

  // Not awaited, since the handler itself may be closing the database.
  const unobserve = connection?.observe({ closing: (fault) => consumer.abandon(fault) });
  const consumer = new Follower(
    { feed, checkpoint, start: since, step: 1, begin, handle, dismiss, onSetAside },
    options,
    sharedName,
    connection?.backend?.processes && {
      processes: connection.backend.processes,
      name: `consumer:${connection.salt}${name}`,
    },
  );
  if (unobserve) consumer.signal.addEventListener('abort', unobserve);
  return consumer;
}
