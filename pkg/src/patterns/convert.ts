// `settee/convert`: turns plain documents into items, with their files.
import type { Database } from '../api/database.js';
import { checkFlag, checkFunction, checkName } from '../common/checks.js';
import { type ErrorName, badRequest, callListener, conflict, hasName, ignore } from '../common/errors.js';
import { type Fields, checkText } from '../common/json.js';
import { type OptionNames, knownOptions } from '../common/known-options.js';
import { connectionOf } from '../runtime/connection.js';
import { type Spools, withSpools } from '../runtime/spools.js';
import type { DatabaseTypes } from '../types/definitions.js';
import type { Document } from '../types/documents.js';
import type { Selector } from '../types/queries.js';
import { commit } from '../writes/commit.js';
import { Conversion, type Recipe, type Step } from './convert/conversion.js';
import { type Leaf, toLeaf } from './convert/revisions.js';

/** The options of `convert`. Give the same on every device. Its functions must depend on nothing but the document. */
export interface ConvertOptions<T extends object = Fields> {
  /** Which documents to convert. `{}` is all of them, apart from design documents. */
  selector: Selector;
  /** Gives the item's id. The default is the document's. */
  id?: (document: Document<T>) => string;
  /** The item's scope, or a function that gives it. The default is the empty one. */
  scope?: string | ((document: Document<T>) => string);
  /** Gives the item's members, in the collection's present shape. The default is the document's own. */
  map?: (fields: T, document: Document<T>) => object;
  /** Leaves the documents in place. Otherwise each is deleted, in the commit that completes its item. */
  keep?: boolean;
  /** Called after each batch, with the result so far. */
  onProgress?: (progress: ConvertResult) => void;
}

/** The result of `convert`. */
export interface ConvertResult {
  /** How many documents this call has taken into items. */
  converted: number;
  /** The documents that stay as they are, each with the reason. */
  failed: { id: string; error: Error }[];
}

const OPTIONS: OptionNames<ConvertOptions> = {
  selector: true,
  id: true,
  scope: true,
  map: true,
  keep: true,
  onProgress: true,
};

const DOCUMENTS_PER_BATCH = 200;
/** A document needs a commit or two for each of its branches, and more only if it keeps being written. */
const MAX_ROUNDS = 100;
/** These are no fault of one document, and end the call. */
const FATAL: ErrorName[] = [
  'database_closed',
  'database_corrupt',
  'database_deleted',
  'database_locked',
  'engine_failed',
  'quota_exceeded',
  'read_only',
  'storage_error',
  'storage_unavailable',
];

/** One call of `convert`. */
class Run {
  readonly #converted = new Set<string>();
  readonly #failed = new Map<string, Error>();

  constructor(
    readonly db: Database,
    readonly recipe: Recipe,
  ) {}

  get result(): ConvertResult {
    const failed = Array.from(this.#failed, ([id, error]) => ({ id, error }));
    return { converted: this.#converted.size, failed };
  }

  async convertAll(ids: string[]): Promise<void> {
    for (let round = 0; ids.length > 0 && round < MAX_ROUNDS; round++)
      ids = await withSpools(this.db.connection, (spools) => this.#advance(ids, spools));
    const error = conflict('The document keeps changing. Convert again.');
    for (const id of ids) this.#fail(id, error);
  }

  /** Takes each document one step on, all in one commit if it can. Resolves to those that may need more. */
  async #advance(ids: string[], spools: Spools): Promise<string[]> {
    const [steps, targets, waiting] = [new Map<string, Step>(), new Set<string>(), [] as string[]];
    for (const id of ids) {
      try {
        const conversion = Conversion.of(this.db, this.recipe, spools, await this.#leavesOf(id));
        if (!conversion) continue;
        // Of two documents for one item, the second must find that it is taken.
        if (targets.has(conversion.target)) waiting.push(id);
        else {
          const step = await conversion.nextStep();
          if (step) steps.set(id, step);
          if (step) targets.add(conversion.target);
        }
      } catch (error) {
        this.#fail(id, error);
      }
    }
    await this.#commit([...steps]);
    return [...steps.keys(), ...waiting].filter((id) => !this.#failed.has(id));
  }

  async #commit(steps: [string, Step][]): Promise<void> {
    const [first, ...others] = steps;
    if (!first) return;
    try {
      const edits = steps.flatMap(([, step]) => step.edits);
      await commit(this.db.connection, { edits, documents: steps.flatMap(([, step]) => step.documents) });
      for (const [id, { isLast }] of steps) if (isLast) this.#converted.add(id);
    } catch (error) {
      if (others.length > 0) for (const step of steps) await this.#commit([step]);
      // After a conflict, the next round reads what was written meanwhile.
      else if (!hasName(error, 'conflict')) this.#fail(first[0], error);
    }
  }

  /** In the order that CouchDB picks a winner by. */
  async #leavesOf(id: string): Promise<Leaf[]> {
    const revisions = await this.db.get(id, { open_revs: 'all', revs: true }).catch(ignore('not_found'));
    const leaves = (revisions ?? []).flatMap((revision) => ('ok' in revision ? toLeaf(revision.ok) : []));
    const rank = ({ path: [rev = ''] }: Leaf) =>
      rev.replace(/^\d+/, (generation) => generation.padStart(16, '0'));
    return leaves.sort((left, right) => (rank(left) < rank(right) ? 1 : -1));
  }

  #fail(id: string, error: unknown): void {
    if (FATAL.some((name) => hasName(error, name))) throw error;
    this.#failed.set(id, error instanceof Error ? error : new Error(String(error)));
  }
}

/** Those that match, and those that were converted from different revisions or have been edited since. */
async function candidates(db: Database, collection: string, selector: Selector): Promise<string[]> {
  const matching = await db.changes({ selector });
  const converted = await db.changes({
    selector: { 'converted_to.collection': collection },
    style: 'all_docs',
  });
  const rows = [...matching.results, ...converted.results].filter(
    ({ id, deleted, changes }) => !id.startsWith('_design/') && (!deleted || changes.length > 1),
  );
  return [...new Set(rows.map(({ id }) => id))];
}

/**
 * Turns the plain documents that match a selector into items of a collection. Any number of devices may run it, at any
 * time and as often as they like: it goes on where it stopped, and takes in edits of documents that arrived since.
 */
export async function convert<T extends object = Fields, Types extends DatabaseTypes = DatabaseTypes>(
  database: Database<Types>,
  collection: string,
  options: ConvertOptions<T>,
): Promise<ConvertResult> {
  if (!connectionOf(database)) throw badRequest('`convert` takes an open database first.');
  const db = database as unknown as Database;
  const {
    selector,
    id = (document: Document) => document._id,
    scope = '',
    map = (fields: Fields) => fields,
    keep = false,
    onProgress = () => {},
  } = knownOptions(options as unknown as ConvertOptions, OPTIONS, '`convert`');
  if (selector === undefined) throw badRequest('`convert` needs a `selector`. Give `{}` for every document.');
  checkFlag(keep, 'keep');
  if (typeof scope !== 'function') checkText(scope, 'option `scope`');
  checkFunction(onProgress, 'option `onProgress`');
  const run = new Run(db, {
    collection: checkName(collection, "collection's name"),
    id: checkFunction(id, 'option `id`'),
    scope: typeof scope === 'function' ? scope : () => scope,
    map: checkFunction(map, 'option `map`'),
    keep,
  });
  const ids = await candidates(db, collection, selector);
  for (let start = 0; start < ids.length; start += DOCUMENTS_PER_BATCH) {
    await run.convertAll(ids.slice(start, start + DOCUMENTS_PER_BATCH));
    callListener(onProgress, run.result);
  }
  return run.result;
}
