// Works out the next commit in the conversion of one document. It goes only by what is stored, so a run can stop anywhere.
//
// A revision that other devices may have becomes a mirror, which they make alike, so it counts once. An edit that has
// never left this device becomes an ordinary change on top of that, and merges as any other does.
import type { Database } from '../../api/database.js';
import { badRequest, conflict, ignore } from '../../common/errors.js';
import { type Fields, checkText, isObject, toJson } from '../../common/json.js';
import { toUpload } from '../../runtime/files.js';
import type { Spools } from '../../runtime/spools.js';
import { ValidationError, fieldsOf, withFields } from '../../schema/shape.js';
import type { Document } from '../../types/documents.js';
import type { Item, ItemChange, ItemFile } from '../../types/items.js';
import { commit } from '../../writes/commit.js';
import type { Edit } from '../../writes/edit.js';
import { type Leaf, type Mirror, mirrorsIn, nearestMirror, pathFrom } from './revisions.js';
import { Rivals } from './rivals.js';

/** How documents become items. */
export interface Recipe {
  collection: string;
  id: (document: Document) => string;
  scope: (document: Document) => string;
  map: (fields: Fields, document: Document) => object;
  keep: boolean;
}

/** One commit. */
export interface Step {
  edits: Edit[];
  /** The document's tombstone. */
  documents: Fields[];
  /** Whether it takes in the last of a live revision. */
  isLast?: boolean;
}

interface Address {
  collection: string;
  scope: string;
  id: string;
}

const without = (fields: Fields, isLeftOut: (name: string) => boolean) =>
  Object.fromEntries(Object.entries(fields).filter(([name]) => !isLeftOut(name)));

/** The item that a tombstone says its document has become. */
function addressIn({ body: { converted_to: to } }: Leaf): Address | undefined {
  const isAddress =
    isObject(to) && [to.collection, to.scope, to.id].every((part) => typeof part === 'string');
  return isAddress ? (to as unknown as Address) : undefined;
}

export class Conversion {
  readonly #db: Database;
  readonly #recipe: Recipe;
  readonly #spools: Spools;
  readonly #id: string;
  /** The winner first. */
  readonly #leaves: Leaf[];
  readonly #live: Leaf[];
  readonly #address: Address;

  /** Undefined for a deleted document that never became an item of the collection. */
  static of(db: Database, recipe: Recipe, spools: Spools, leaves: Leaf[]): Conversion | undefined {
    const { collection, id, scope } = recipe;
    const winner = leaves.find(({ body }) => !body._deleted)?.body as Document | undefined;
    // A document that was edited after its conversion goes to the same item, whatever the edit was.
    const address =
      leaves.map(addressIn).find((address) => address?.collection === collection) ??
      (winner && { collection, scope: checkText(scope(winner), 'scope'), id: checkText(id(winner), 'id') });
    return address && new Conversion(db, recipe, spools, leaves, address);
  }

  private constructor(db: Database, recipe: Recipe, spools: Spools, leaves: Leaf[], { scope, id }: Address) {
    this.#db = db;
    this.#recipe = recipe;
    this.#spools = spools;
    this.#id = leaves[0]?.body._id as string;
    this.#leaves = leaves;
    this.#live = leaves.filter(({ body }) => !body._deleted);
    this.#address = { collection: recipe.collection, scope, id };
  }

  /** Tells its item from any other. */
  get target(): string {
    return JSON.stringify(this.#address);
  }

  get #items() {
    return this.#db.collection(this.#address.collection);
  }

  /** Undefined once there is nothing left to do. */
  async nextStep(): Promise<Step | undefined> {
    const { id, scope } = this.#address;
    const history = await this.#items.history(id, { scope });
    const mirrors = mirrorsIn(history);
    const isOwn = history.length === 0 || mirrors.some(({ document }) => document === this.#id);
    const leaf = this.#live.find(
      ({ path }) => !this.#recipe.keep || !mirrors.some(({ rev }) => rev === path[0]),
    );
    if (!leaf) return isOwn ? this.#settleRivals(history) : undefined;
    if (!isOwn) throw conflict(`The item \`${id}\` exists, and was not made from this document.`);
    if (mirrors.some(({ rev }) => pathFrom(this.#leaves, rev).length === 0))
      throw conflict(
        'Another device has converted a revision that is not here yet. Sync, and convert again.',
      );
    return this.#convert(leaf, mirrors);
  }

  async #convert({ body, path }: Leaf, mirrors: Mirror[]): Promise<Step> {
    const [rev = ''] = path;
    const tombstone = { _id: this.#id, _rev: rev, _deleted: true, converted_to: this.#address };
    const documents = this.#recipe.keep ? [] : [tombstone];
    const from = nearestMirror(mirrors, path);
    if (from?.rev === rev) return { edits: [], documents, isLast: true };
    const value = await this.#valueOf(body as Document);
    if (from && !(await this.#read([from.change]).catch(ignore('version_unavailable'))))
      return { edits: [this.#mirror(rev, value, [])], documents, isLast: true };

    // The revision that others have is mirrored first, so that only what was edited since can differ from theirs.
    const exposure = await this.#db.connection.call((engine) => engine.exposure(this.#id, rev));
    const { shared, isPrivate } = JSON.parse(exposure) as { shared?: string; isPrivate: boolean };
    const others = [...mirrors.map(({ rev }) => rev), ...this.#live.map(({ path }) => path[0] as string)]
      .filter((other) => other !== rev)
      .flatMap((other) => pathFrom(this.#leaves, other));
    const bases = [path.find((earlier) => others.includes(earlier)), shared];
    for (const base of path.slice(1, from && path.indexOf(from.rev)).reverse()) {
      const earlier = bases.includes(base) && (await this.#valueAt(base));
      if (earlier) return { edits: [this.#mirror(base, earlier, from ? [from.change] : [])], documents: [] };
    }

    // Two devices compute the same merge of two revisions, so such a revision is never this device's alone.
    const isOwnEdit = from?.rev === shared && isPrivate && !this.#leaves.some(({ body }) => body.merged_into);
    const version = from ? [from.change] : [];
    if (!from || !isOwnEdit || this.#recipe.keep)
      return { edits: [this.#mirror(rev, value, version)], documents, isLast: true };
    return {
      edits: [{ action: 'save', ...this.#address, version, value: value as Item }],
      documents,
      isLast: true,
    };
  }

  async #settleRivals(history: ItemChange[]): Promise<Step | undefined> {
    // A correction would bring a removed item back.
    if (mirrorsIn(history).length < 2 || !(await this.#read())) return undefined;
    const members = async (version: string[]) =>
      without(JSON.parse((await this.#read(version)) ?? '{}') as Fields, (name) => name === '_version');
    const corrections = await new Rivals(history, this.#leaves, members)
      .corrections()
      .catch(ignore('version_unavailable'));
    const edits: Edit[] = [];
    for (const { version, value, purpose } of corrections ?? []) {
      const tried =
        edits.length > 0 ? await commit(this.#db.connection, { edits, isDryRun: true }) : undefined;
      const parents = tried ? [tried.edited.at(-1)?.change as string] : version;
      edits.push(
        'rev' in purpose
          ? this.#mirror(purpose.rev, value, parents)
          : { ...this.#mirror('0', value, parents), meta: purpose },
      );
    }
    return edits.length > 0 ? { edits, documents: [] } : undefined;
  }

  /** The stored item. A mirror's version fails once what was overwritten of it has been trimmed. */
  #read(version?: string[]): Promise<string | undefined> {
    return this.#items.store.read(this.#address.id, { scope: this.#address.scope, version });
  }

  #mirror(rev: string, value: Fields, version: string[]): Edit {
    const meta = { converted: { id: this.#id, rev } };
    return { action: 'mirror', ...this.#address, version, value, meta, generation: parseInt(rev) };
  }

  /** Undefined if the revision's body or files are gone, or if it cannot be an item. */
  async #valueAt(rev: string): Promise<Fields | undefined> {
    const document = await this.#db.get(this.#id, { rev }).catch(ignore('not_found'));
    if (!document || document._deleted) return undefined;
    const value = await this.#valueOf(document).catch(() => undefined);
    // The merge rules may refuse it too.
    const tryOut = () =>
      commit(this.#db.connection, { edits: [this.#mirror(rev, value ?? {}, [])], isDryRun: true });
    return value && tryOut().then(() => value, ignore('invalid_value'));
  }

  async #valueOf(document: Document): Promise<Fields> {
    const own = structuredClone(without(document, (name) => name.startsWith('_')));
    const mapped: unknown = this.#recipe.map(own, structuredClone(document));
    if (!isObject(mapped) || typeof mapped.then === 'function')
      throw badRequest("The option `map` must return the item's members, and cannot be async.");
    const { shape } = this.#items.store;
    const fields = without(toJson(mapped, 'item'), (name) => ['_id', '_rev', '_attachments'].includes(name));
    const { issues = [] } = (await shape?.validate(fieldsOf(fields))) ?? {};
    if (issues.length > 0) throw new ValidationError(this.#address.collection, issues);
    const files: [string, ItemFile][] = [];
    for (const [name, { content_type }] of Object.entries(document._attachments ?? {}))
      files.push([name, await this.#entryFor(document._rev, name, content_type)]);
    return {
      ...(shape ? withFields({}, fieldsOf(fields), shape.version) : fields),
      ...(files.length > 0 && { _attachments: Object.fromEntries(files) }),
    };
  }

  /** What an item lists for an attachment. Its bytes are stored already, by the document or by the spools. */
  async #entryFor(rev: string, name: string, type: string | undefined): Promise<ItemFile> {
    const { connection } = this.#db;
    const file = await toUpload(
      this.#spools,
      0,
      'file',
      await this.#db.getAttachment(this.#id, name, { rev }),
      type,
    );
    const scratch = { ...this.#address, id: connection.use((engine) => engine.newId()) };
    const attach: Edit = { action: 'attach', ...scratch, name: file.name, type: file.type };
    const { edited } = await commit<Item>(connection, {
      edits: [{ action: 'create', ...scratch, value: {} }, attach],
      files: new Map([[attach, file]]),
      isDryRun: true,
    });
    return edited[1]?.item?._attachments?.file as ItemFile;
  }
}
