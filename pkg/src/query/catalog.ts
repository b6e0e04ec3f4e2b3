// The views and indexes that one open database knows: those given to `open` or `createIndex`, and those of
// design documents.
import { ignore, notFound } from '../common/errors.js';
import { CREATED_INDEXES } from '../common/ids.js';
import { type Fields, checkText, encodeOptions } from '../common/json.js';
import type { Connection } from '../runtime/connection.js';
import { Crossings } from './crossing.js';
import type { QuerySettings } from './definitions.js';
import { designViews } from './design.js';
import type { Index } from './index-code.js';

/** What is stored of an index that `createIndex` made. */
export interface CreatedIndex {
  collection?: string;
  name: string;
  ddoc: string;
  fields: string[];
}

export const designId = (name: string): string => (name.startsWith('_design/') ? name : `_design/${name}`);

export class Catalog {
  /** A snapshot's catalog shares these two with its origin, so that an index is one object in both. */
  readonly crossings: Crossings;
  readonly #defined: Map<string, Index>;
  readonly #connection: Connection;
  readonly #settings: QuerySettings;
  /** The design documents' views that have been queried, by name. */
  readonly #compiled = new Map<string, Index>();
  /** As they were at the last `refresh`, and the document that listed them. */
  #created = new Map<Index, CreatedIndex>();
  #createdText: string | undefined;

  constructor(connection: Connection, settings: QuerySettings, origin?: Catalog) {
    this.#connection = connection;
    this.#settings = settings;
    this.crossings = origin?.crossings ?? new Crossings();
    this.#defined = origin ? origin.#defined : new Map<string, Index>();
  }

  /** All that can be brought up to date. */
  get runnable(): Index[] {
    return [...this.#named, ...this.#compiled.values(), ...this.crossings.used];
  }

  get #named(): Index[] {
    return [...this.#settings.indexes, ...this.#created.keys()];
  }

  get hasCreated(): boolean {
    return this.#created.size > 0;
  }

  /** Reads which indexes have been created, in any tab. Resolves to them if they have changed, and otherwise to none. */
  async refresh(): Promise<Index[]> {
    const text = await this.#connection.call((engine) => engine.getLocal(CREATED_INDEXES));
    if (text === this.#createdText) return [];
    const { indexes = [] } = JSON.parse(text ?? '{}') as { indexes?: CreatedIndex[] };
    // A later version of the app may give `open` an index of the same name.
    const isDeclared = ({ collection, name }: CreatedIndex) =>
      this.mangoIndexes(collection).some((index) => index.identity.name === name && !this.ddocOf(index));
    const stored = indexes.filter((created) => !isDeclared(created));
    for (const index of this.#created.keys()) this.crossings.used.delete(index.crossing);
    this.#created = new Map(stored.map((created) => [this.define(created), created]));
    this.#createdText = text;
    return [...this.#created.keys()];
  }

  define({ collection, name, fields }: CreatedIndex): Index {
    const key = JSON.stringify([collection, name, fields]);
    const index = this.#defined.get(key) ?? this.#settings.defineIndex(collection, name, fields);
    this.#defined.set(key, index);
    return index;
  }

  /** Null unless `createIndex` made the index. */
  ddocOf(index: Index): string | null {
    return this.#created.get(index)?.ddoc ?? null;
  }

  mangoIndexes(collection: string | undefined): Index[] {
    return this.#named.filter(({ identity }) => identity.collection === collection && identity.fields);
  }

  /** One of the views that `open` was given. */
  declaredView(collection: string | undefined, name: string): Index | undefined {
    return this.#settings.indexes.find(
      ({ identity }) =>
        identity.collection === collection && identity.name === name && !identity.fields && !identity.packed,
    );
  }

  async view(collection: string | undefined, name: string): Promise<Index> {
    const mayBeDesigned = checkText(name, "view's name").includes('/') && collection === undefined;
    const view =
      this.declaredView(collection, name) ??
      (mayBeDesigned && this.#settings.designDocuments ? await this.#designView(name) : undefined);
    if (view) return view;
    const hint =
      mayBeDesigned && !this.#settings.designDocuments
        ? ' Those of design documents need the option `designDocuments`.'
        : '';
    const place = collection === undefined ? '' : ` in the collection "${collection}"`;
    throw notFound(`There is no view "${name}"${place}.${hint}`);
  }

  /** All whose stored rows are worth keeping. */
  async defined(): Promise<Index[]> {
    const named = this.#named;
    if (!this.#settings.designDocuments) return named;
    const range = encodeOptions({
      startkey: '_design/',
      endkey: '_design0',
      inclusive_end: false,
      include_docs: true,
    });
    const documents = await this.#connection.rows<Fields>((engine) => engine.allDocs(range, true));
    const designed = documents.flatMap((doc) => designViews(doc).map((view) => view.unloaded));
    for (const [name, { definition }] of this.#compiled)
      if (!designed.some((view) => view.definition === definition)) this.#compiled.delete(name);
    return [...named, ...designed];
  }

  async #designView(name: string): Promise<Index | undefined> {
    const id = `_design/${name.slice(0, name.indexOf('/'))}`;
    const text = await this.#connection.call((engine) => engine.get(id)).catch(ignore('not_found'));
    const view = designViews(JSON.parse(text ?? '{}') as Fields).find(
      ({ unloaded }) => unloaded.identity.name === name,
    );
    if (this.#compiled.get(name)?.definition !== view?.unloaded.definition) {
      this.#compiled.delete(name);
      if (view) this.#compiled.set(name, view.runnable());
    }
    return this.#compiled.get(name);
  }
}
