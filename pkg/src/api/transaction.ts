// Gathers writes to several items and documents, to commit them together.
import { badRequest, notFound } from '../common/errors.js';
import { type Fields, type Json, checkObject, checkText, encode, toJson } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import { typeName } from '../common/realms.js';
import { copyEdit, createEdit, resetEdit, saveEdit } from '../items/edits.js';
import type { ItemStore } from '../items/item-store.js';
import { ATTACH, CREATE, SCOPE, UNDELETE, WRITE } from '../items/options.js';
import type { Updater } from '../items/updater.js';
import type { Connection } from '../runtime/connection.js';
import { toUpload } from '../runtime/files.js';
import { PendingTransaction } from '../transactions/pending-transaction.js';
import type { DatabaseTypes, FieldsOf, ShapeOf } from '../types/definitions.js';
import type { Document, DocumentMeta, FileData } from '../types/documents.js';
import type {
  AttachOptions,
  CreateOptions,
  Item,
  MemberPath,
  ScopeOptions,
  UndeleteOptions,
  WriteOptions,
} from '../types/items.js';
import type { CollectionTypos, PathTypos, Without } from '../types/typos.js';
import { retryIfOvertaken } from '../writes/attempts.js';
import { TRANSACTIONS, itemKey, locksOf } from '../writes/locks.js';

/** One collection inside a transaction. Reads see the transaction's own writes. */
export class TransactionCollection<T extends object = Fields, Checked = unknown> {
  /** @internal Keeps Vue from wrapping it in a proxy, which could not reach its private fields. */
  readonly [Symbol.toStringTag] = 'TransactionCollection';
  readonly #store: ItemStore;
  readonly #transaction: PendingTransaction;

  /** @internal */
  constructor(store: ItemStore, transaction: PendingTransaction) {
    this.#store = store;
    this.#transaction = transaction;
  }

  /** Reads an item. Its `_version` does not reflect writes of this transaction. */
  get(id: string, options?: ScopeOptions): Promise<Item<T> | undefined> {
    return this.#transaction.step(async () => {
      const { scope } = knownOptions(options, SCOPE, "A transaction's `get`");
      const target = { scope, id: checkText(id, 'id'), isRead: true };
      return (await this.#transaction.withItem(this.#store, target, (item) => item.get())) as
        Item<T> | undefined;
    });
  }

  /** Creates an item. */
  create(fields: T & { _id?: string }, options?: CreateOptions): Promise<Item<T>> {
    return this.#transaction.step(async () => {
      const edit = copyEdit(createEdit(this.#store.name, fields, knownOptions(options, CREATE, '`create`')));
      edit.id ??= this.#transaction.newId();
      return this.#write(edit, (item) => item.create(edit));
    });
  }

  /** Gives `change` a copy of the item to edit. */
  update(id: string, change: Updater<T>, options?: WriteOptions): Promise<Item<T>> {
    return this.#transaction.step(async () => {
      const known = toJson(knownOptions(options, WRITE, "A transaction's `update`"), 'options');
      return this.#write({ id, ...known }, (item, lock) => item.update(change, known, lock));
    });
  }

  /** Records the difference between this item and its `_version`. */
  save(item: Item<T>, options?: WriteOptions): Promise<Item<T>> {
    return this.#transaction.step(async () => {
      const { name, forms } = this.#store;
      const { edit, version } = saveEdit(name, item, knownOptions(options, WRITE, '`save`'));
      const save = forms.begin(itemKey(name, edit.scope, edit.id), item, version, edit.value);
      return this.#write(edit, (pending) => pending.save(edit, save));
    });
  }

  /** Sets the member at `path` outright, as `Collection.reset` does. */
  reset<const Path extends MemberPath>(
    id: string,
    path: Path & Without<PathTypos<Checked, Path>>,
    value: Json,
    options?: WriteOptions,
  ): Promise<Item<T>> {
    return this.#transaction.step(async () => {
      const edit = copyEdit(
        resetEdit(this.#store.name, id, path, value, knownOptions(options, WRITE, '`reset`')),
      );
      return this.#write(edit, (item) => item.reset(edit));
    });
  }

  /** Adds or replaces a file. */
  putAttachment(id: string, name: string, data: FileData, options?: AttachOptions): Promise<Item<T>> {
    return this.#transaction.step(async () => {
      const { type, ...known } = toJson(knownOptions(options, ATTACH, '`putAttachment`'), 'options');
      const file = toUpload(this.#transaction.spools, 0, name, data, type);
      // The step takes its turn at once, and meets a failure when that comes.
      file.catch(() => {});
      return this.#write({ id, ...known }, async (item) => item.attach(await file, known));
    });
  }

  /** Takes a file off the item. */
  removeAttachment(id: string, name: string, options?: WriteOptions): Promise<Item<T>> {
    return this.#transaction.step(async () => {
      const known = toJson(knownOptions(options, WRITE, '`removeAttachment`'), 'options');
      return this.#write({ id, ...known }, (item) => item.detach(checkText(name, 'file name'), known));
    });
  }

  /** Removes an item. */
  remove(id: string, options?: WriteOptions): Promise<void> {
    return this.#transaction.step(async () => {
      const known = toJson(knownOptions(options, WRITE, "A transaction's `remove`"), 'options');
      await this.#write({ id, ...known }, (item) => item.remove(known));
    });
  }

  /** Brings a removed item back. */
  undelete(id: string, options?: UndeleteOptions): Promise<Item<T>> {
    return this.#transaction.step(async () => {
      const known = toJson(knownOptions(options, UNDELETE, '`undelete`'), 'options');
      return this.#write({ id, ...known }, (item) => item.undelete(known));
    });
  }

  async #write(
    { scope, id }: { scope?: unknown; id?: unknown },
    task: Parameters<PendingTransaction['withItem']>[2],
  ): Promise<Item<T>> {
    return (await this.#transaction.withItem(
      this.#store,
      { scope, id: checkText(id, 'id') },
      task,
    )) as Item<T>;
  }
}

/** Only the data is cloned, since a framework's proxy around the rest cannot be. */
function copyAttachments(attachments: unknown): Fields {
  const copy = ([name, given]: [string, unknown]) => {
    const { data, ...file } = checkObject(given, 'attachment');
    const isBytes = ArrayBuffer.isView(data) || typeName(Object(data) as object) === 'ArrayBuffer';
    return [name, { ...toJson(file, 'attachment'), data: isBytes ? structuredClone(data) : data }] as const;
  };
  return Object.fromEntries(Object.entries(checkObject(attachments, 'attachments')).map(copy));
}

type StoreOf = (collection: string) => ItemStore;

/** Writes that commit together on this device, or not at all. They sync one by one. */
export class Transaction<Types extends DatabaseTypes = DatabaseTypes> {
  /** @internal */
  readonly [Symbol.toStringTag] = 'Transaction';
  readonly #storeOf: StoreOf;
  readonly #transaction: PendingTransaction;

  private constructor(storeOf: StoreOf, transaction: PendingTransaction) {
    this.#storeOf = storeOf;
    this.#transaction = transaction;
  }

  /** @internal One page runs its transactions one at a time, so that two never wait for each other's items. */
  static async run<R, Types extends DatabaseTypes>(
    connection: Connection,
    storeOf: StoreOf,
    body: (transaction: Transaction<Types>) => R | Promise<R>,
  ): Promise<R> {
    if (typeof body !== 'function') throw badRequest('`transaction` takes a function.');
    return locksOf(connection).exclusive(TRANSACTIONS, (lock) =>
      retryIfOvertaken((attempt) => {
        const transaction = new PendingTransaction(connection);
        return transaction.run(() => body(new Transaction<Types>(storeOf, transaction)), lock, attempt);
      }),
    );
  }

  /** The items of a collection that `open` defined, with the types of its definition. */
  collection<Name extends keyof Types['collections'] & string>(
    name: Name,
  ): TransactionCollection<FieldsOf<Types, Name>, ShapeOf<Types, Name>>;
  /** The items of a collection. */
  collection<T extends object = Fields, Name extends string = string>(
    name: Name & Without<CollectionTypos<Types, Name>>,
  ): TransactionCollection<T>;
  collection(name: string): unknown {
    return new TransactionCollection(this.#storeOf(name), this.#transaction);
  }

  /** Reads a plain document, as this transaction has left it. */
  get<T extends object = Fields>(id: string): Promise<Document<T>>;
  get(id: string, options?: object): Promise<unknown> {
    return this.#transaction.step(async () => {
      knownOptions(options, {}, "A transaction's `get`");
      const written = this.#transaction.documents.get(checkText(id, 'id'));
      if (written?._deleted) throw notFound('deleted');
      return written ? structuredClone(written) : this.#transaction.readDocument(id);
    });
  }

  /** Writes a plain document. If its `_rev` is stale at the commit, the whole transaction fails as `conflict`. */
  put<T extends object>(document: T & DocumentMeta & { _id: string }): void;
  put(document: object, options?: object): void {
    this.#transaction.checkOpen();
    knownOptions(options, {}, "A transaction's `put`");
    const { _attachments, ...fields } = checkObject(document, 'document');
    this.#transaction.documents.set(checkText(fields._id, 'id'), {
      ...(JSON.parse(encode(fields, 'doc')) as Fields),
      ...(_attachments ? { _attachments: copyAttachments(_attachments) } : {}),
    });
  }

  /** Deletes a plain document. */
  remove({ _id, _rev }: { _id: string; _rev: string }): void {
    this.put({ _id, _rev, _deleted: true });
  }
}
