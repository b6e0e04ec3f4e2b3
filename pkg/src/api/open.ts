import { checkFlag, checkFunction } from '../common/checks.js';
import { badRequest, fromEngine } from '../common/errors.js';
import { checkObject, checkText, encodeOptions } from '../common/json.js';
import { type OptionNames, knownOptions } from '../common/known-options.js';
import { mergeApprover } from '../documents/conflicts.js';
import { openBuiltInBackend, openEngine } from '../generated/engine.js';
import { definitionsOf } from '../items/rules.js';
import { querySettings } from '../query/definitions.js';
import { compileRegex } from '../query/regex.js';
import { Connection } from '../runtime/connection.js';
import { checkEndToEnd } from '../runtime/end-to-end.js';
import { type AttachedBackend, CustomStorage } from '../runtime/custom-storage.js';
import { checkEncryption } from '../runtime/device-encryption.js';
import { type WasmSource, loadEngine } from '../runtime/loader.js';
import { startLog } from '../runtime/log.js';
import { checkPlatform } from '../runtime/platform.js';
import { attend } from '../runtime/presence.js';
import { Shape } from '../schema/shape.js';
import type { StorageKind } from '../types/database.js';
import type { CollectionDefinition, TypesFrom } from '../types/definitions.js';
import type { OpenOptions } from '../types/open-options.js';
import { metaSource, setDefaultMeta } from '../writes/default-meta.js';
import { persistAtFirstWrite } from '../writes/persistence.js';
import { Database } from './database.js';

export type FindWasm = () => WasmSource | Promise<WasmSource>;

const OPEN_OPTIONS: OptionNames<OpenOptions> = {
  storage: true,
  encryption: true,
  durability: true,
  endToEnd: true,
  persist: true,
  revsLimit: true,
  conflicts: true,
  meta: true,
  collections: true,
  views: true,
  indexes: true,
  search: true,
  indexing: true,
  designDocuments: true,
  onViewError: true,
  log: true,
};

const COLLECTION_OPTIONS: OptionNames<CollectionDefinition> = {
  schema: true,
  upgrades: true,
  merge: true,
  timeline: true,
  views: true,
  indexes: true,
  search: true,
};

const POUCHDB_ADVICE = {
  adapter: 'Did you mean `storage`?',
  auto_compaction: 'Call `compact` now and then.',
  auth: 'A database is always local. Give the login to `sync`.',
};

function checkName(name: string): void {
  if (checkText(name, "database's name") === '') throw badRequest("A database's name may not be empty.");
}

/** @internal */
export async function connect(findWasm: FindWasm, name: string, options: OpenOptions): Promise<Connection> {
  checkName(name);
  const {
    storage = 'indexeddb',
    encryption,
    durability,
    revsLimit,
    conflicts,
    collections = {},
  } = checkObject(options, 'options');
  const definitions = Object.entries(checkObject(collections, 'option `collections`'));
  const rules = definitions.map(([name, definition]) => [
    name,
    checkObject(checkObject(definition, 'collection').merge ?? {}, 'option `merge`'),
  ]);
  const approveMerge = typeof conflicts === 'function' ? mergeApprover(conflicts) : undefined;
  const plain = storage instanceof CustomStorage ? storage : undefined;
  const custom = encryption === undefined ? plain : checkEncryption(encryption).over(storage);
  const kind = plain?.kind ?? (storage as StorageKind);
  const settings = encodeOptions({
    storage: kind,
    durability,
    revsLimit,
    conflicts: approveMerge ? 'merge' : conflicts,
    rules: Object.fromEntries(rules) as unknown,
  });
  const instance = await loadEngine(findWasm);
  // A page in the back/forward cache would keep its keys through a sign-out.
  const presence = kind === 'indexeddb' ? attend(name, !encryption) : undefined;
  let backend: AttachedBackend | undefined;
  try {
    await presence?.ready;
    backend = await custom?.attach(name);
    const engine = await openEngine(name, settings, compileRegex, approveMerge, backend);
    return Object.assign(new Connection(engine, instance, name, kind, backend), { presence });
  } catch (thrown) {
    await backend?.close(false).catch(() => {});
    presence?.leave();
    throw fromEngine(thrown);
  }
}

/** Opens or creates a database. The engine loads here, so importing is safe during server rendering. */
export type Open = <Schemas, Merges, Views, DocumentViews>(
  name: string,
  options?: OpenOptions<Schemas, Merges, Views, DocumentViews>,
) => Promise<Database<TypesFrom<Schemas, Merges, Views, DocumentViews>>>;

async function openDatabase(
  findWasm: FindWasm,
  name: string,
  given: OpenOptions | undefined,
): Promise<Database> {
  checkPlatform();
  // Checked first, so that a faulty definition leaves nothing open.
  const options = knownOptions(given, OPEN_OPTIONS, '`open`', POUCHDB_ADVICE);
  const [collections, shapes] = [
    new Map<string, CollectionDefinition>(),
    new Map<string, Shape | undefined>(),
  ];
  for (const [name, given] of Object.entries(
    checkObject(options.collections ?? {}, 'option `collections`'),
  )) {
    const definition = knownOptions(
      checkObject(given as CollectionDefinition, 'collection') as CollectionDefinition,
      COLLECTION_OPTIONS,
      `The collection "${name}"`,
      { rules: 'Did you mean `merge`?' },
    );
    collections.set(name, definition);
    shapes.set(name, Shape.of(definition));
  }
  const queries = querySettings(options, collections, shapes);
  const { persist = true, log } = options;
  if (log !== undefined) checkFunction(log, 'option `log`');
  checkFlag(persist, 'persist');
  const meta = metaSource(options.meta);
  const secrecy = checkEndToEnd(options.endToEnd);
  const connection = await connect(findWasm, name, options);
  await secrecy?.attach(connection).catch(async (error: unknown) => {
    await connection.close(false).catch(() => {});
    throw error;
  });
  definitionsOf.set(connection, collections);
  if (log) startLog(connection, log);
  if (meta) setDefaultMeta(connection, meta);
  if (persist) persistAtFirstWrite(connection);
  const db = new Database(connection, queries, shapes);
  // It may be closing already, and the app hears of any failure from its own calls.
  connection.presence?.dismissed
    .then(() => (connection.signOut(async () => false), db.close()))
    .catch(() => {});
  return db;
}

/** Each entry point finds the binary in its own way. */
export function opener(findWasm: FindWasm): Open {
  return (name, options) => openDatabase(findWasm, name, options);
}

/** Deletes a database from this device without opening it, so it needs no key. Unsent writes go too. */
export type Destroy = (name: string, options?: Pick<OpenOptions, 'storage'>) => Promise<void>;

export function destroyer(findWasm: FindWasm): Destroy {
  return async (name, options) => {
    checkPlatform();
    checkName(name);
    const storage: unknown = knownOptions(options, { storage: true }, '`destroy`').storage ?? 'indexeddb';
    if (storage !== 'indexeddb' && storage !== 'memory' && !(storage instanceof CustomStorage))
      throw badRequest('The option `storage` must be one that `open` takes.');
    await loadEngine(findWasm);
    if (storage instanceof CustomStorage) return (await storage.attach(name)).close(true);
    try {
      const backend = await openBuiltInBackend(name, storage === 'memory');
      await backend.destroy().finally(() => backend.free());
    } catch (thrown) {
      throw fromEngine(thrown);
    }
  };
}
