// Gathers writes to several items and documents, to commit them together.
import type { Collection } from './collection.js';
import type { Connection } from './connection.js';
import type { DatabaseTypes, FieldsOf } from './definitions.js';
import type { Document, DocumentMeta } from './document-types.js';
import type { Documents } from './documents.js';
import { badRequest, notFound } from './errors.js';
import { type Change, applyChange, createEdit, noSuchItem, saveEdit } from './item-edits.js';
import type { Item, ScopeOptions, WriteOptions } from './item-types.js';
import { type Fields, check, checkObject, checkText, encode } from './json.js';
import { commitShaped } from './schema/write.js';
import { Turns } from './turns.js';
import type { Edit } from './write.js';

/** What a transaction has gathered. */
class Writes {
  readonly documents = new Map<string, Fields>();
  /** By item. Each has one edit, or a removal and then a creation. */
  readonly edits = new Map<string, Edit[]>();
  readonly turns = new Turns();
  /** Every step, so that one that the body did not await still counts. */
  readonly steps: Promise<unknown>[] = [];
  isOpen = true;

  checkOpen(): void {
    if (!this.isOpen) throw badRequest('The transaction has ended.');
  }
}

function copy<T>(value: T): T {
  return JSON.parse(encode(value, 'item')) as T;
}

/** One collection inside a transaction. Reads see the transaction's own writes. */
export class TransactionCollection<T extends object = Fields> {
  readonly #items: Collection<T>;
  readonly #writes: Writes;
  readonly #newId: () => string;

  /** @internal */
  constructor(items: Collection<T>, writes: Writes, newId: () => string) {
    this.#items = items;
    this.#writes = writes;
    this.#newId = newId;
  }

  /** Reads an item. Its `_version` does not reflect writes of this transaction. */
  async get(id: string, { scope }: ScopeOptions = {}): Promise<Item<T> | undefined> {
    return this.#step(id, scope, (edits) => this.#current(id, scope, edits));
  }

  /** Creates an item. */
  async create(fields: T & { _id?: string }, options: WriteOptions & { id?: string } = {}): Promise<Item<T>> {
    const edit = createEdit(this.#items.name, fields, options);
    const id = (edit.id ??= this.#newId()) as string;
    edit.value = { ...copy(fields), _id: id, _version: [], ...(options.scope && { _scope: options.scope }) };
    return this.#step(id, options.scope, async (edits) => (edits.push(edit), copy(edit.value as Item<T>)));
  }

  /** Gives `change` a copy of the item to edit. */
  async update(id: string, change: Change<T>, options: WriteOptions = {}): Promise<Item<T>> {
    return this.#step(id, options.scope, async (edits) => {
      const draft = await this.#current(id, options.scope, edits);
      if (!draft) throw noSuchItem(this.#items.name, id);
      const { _version } = draft;
      return this.#record(edits, { ...(await applyChange(draft, change)), _id: id, _version }, options);
    });
  }

  /** Records the difference between this item and its `_version`. */
  async save(item: Item<T>, options: WriteOptions = {}): Promise<Item<T>> {
    const saved = copy(checkObject(item, 'item'));
    return this.#step(saved._id, options.scope ?? saved._scope, async (edits) =>
      this.#record(edits, saved, options),
    );
  }

  /** Removes an item. */
  async remove(id: string, { scope, meta }: WriteOptions = {}): Promise<void> {
    await this.#step(id, scope, async (edits) =>
      edits.push({ action: 'remove', collection: this.#items.name, scope, id, meta }),
    );
  }

  #record(edits: Edit[], item: Item<T>, options: WriteOptions): Item<T> {
    const edit = saveEdit(this.#items.name, copy(item), options);
    const last = edits.at(-1);
    if (last?.action === 'remove') throw noSuchItem(this.#items.name, item._id);
    // Two edits from one version would be concurrent, and a counter would take the first step twice.
    if (last && JSON.stringify(last.version ?? []) === JSON.stringify(edit.version))
      Object.assign(last, { value: edit.value, meta: edit.meta ?? last.meta });
    else edits.push(edit);
    return item;
  }

  async #current(id: string, scope: string | undefined, edits: Edit[]): Promise<Item<T> | undefined> {
    const last = edits.at(-1);
    if (!last) return this.#items.get(id, { scope });
    return last.action === 'remove' ? undefined : copy(last.value as Item<T>);
  }

  #step<R>(id: string, scope: string | undefined, task: (edits: Edit[]) => Promise<R>): Promise<R> {
    const writes = this.#writes;
    writes.checkOpen();
    const key = JSON.stringify([this.#items.name, scope ?? '', checkText(id, 'id')]);
    const edits = writes.edits.get(key) ?? [];
    writes.edits.set(key, edits);
    const step = writes.turns.take(key, () => task(edits));
    writes.steps.push(step.catch(() => undefined));
    return step;
  }
}

interface Source extends Documents {
  collection<T extends object>(name: string): Collection<T>;
}

/** Writes that commit together on this device, or not at all. They sync one by one. */
export class Transaction<Types extends DatabaseTypes = DatabaseTypes> {
  readonly #database: Source;
  readonly #connection: Connection;
  readonly #writes = new Writes();

  private constructor(database: Source, connection: Connection) {
    this.#database = database;
    this.#connection = connection;
  }

  /** @internal */
  static async run<R, Types extends DatabaseTypes>(
    database: Source,
    connection: Connection,
    body: (transaction: Transaction<Types>) => R | Promise<R>,
  ): Promise<R> {
    const transaction = connection.use(() => new Transaction<Types>(database, connection));
    const writes = transaction.#writes;
    let result: R;
    try {
      result = await body(transaction);
      for (const step of writes.steps) await step;
    } finally {
      writes.isOpen = false;
    }
    await commitShaped(connection, (name) => database.collection(name).shaped?.shape, {
      documents: [...writes.documents.values()],
      edits: [...writes.edits.values()].flat(),
    });
    return result;
  }

  /** The items of a collection that `open` defined, with the types of its definition. */
  collection<Name extends keyof Types['collections'] & string>(
    name: Name,
  ): TransactionCollection<FieldsOf<Types, Name>>;
  /** The items of a collection. */
  collection<T extends object = Fields>(name: string): TransactionCollection<T>;
  collection(name: string): unknown {
    const newId = () => this.#connection.use((engine) => engine.newId());
    return new TransactionCollection(this.#database.collection(name), this.#writes, newId);
  }

  /** Reads a plain document, as this transaction has left it. */
  async get<T extends object = Fields>(id: string): Promise<Document<T>> {
    const written = this.#writes.documents.get(id);
    if (written?._deleted) throw notFound('deleted');
    return written ? (structuredClone(written) as Document<T>) : this.#database.get<T>(id);
  }

  /** Writes a plain document. If its `_rev` is stale at the commit, the whole transaction fails as `conflict`. */
  put<T extends object>(document: T & DocumentMeta & { _id: string }): void {
    this.#writes.checkOpen();
    const { _attachments, ...fields } = checkObject(document, 'document');
    check(fields, 'doc');
    this.#writes.documents.set(checkText(document._id, 'id'), {
      ...copy(fields),
      ...(_attachments && { _attachments: structuredClone(_attachments) }),
    });
  }

  /** Deletes a plain document. */
  remove({ _id, _rev }: { _id: string; _rev: string }): void {
    this.put({ _id, _rev, _deleted: true });
  }
}
