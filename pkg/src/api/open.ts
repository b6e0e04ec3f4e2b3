import { checkFlag, checkFunction } from '../common/checks.js';
import { checkObject } from '../common/json.js';
import { type OptionNames, knownOptions } from '../common/known-options.js';
import { definitionsOf } from '../items/rules.js';
import { querySettings } from '../query/definitions.js';
import { checkEndToEnd } from '../runtime/end-to-end.js';
import type { FindWasm } from '../runtime/loader.js';
import { startLog } from '../runtime/log.js';
import { checkPlatform } from '../runtime/platform.js';
import { Shape } from '../schema/shape.js';
import type { CollectionDefinition, TypesFrom } from '../types/definitions.js';
import type { OpenOptions } from '../types/open-options.js';
import { metaSource, setDefaultMeta } from '../writes/default-meta.js';
import { persistAtFirstWrite } from '../writes/persistence.js';
import { connect } from './connect.js';
import { Database } from './database.js';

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
  const endToEnd = checkEndToEnd(options.endToEnd);
  const connection = await connect(findWasm, name, options);
  await endToEnd?.attach(connection).catch(async (error: unknown) => {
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

export function opener(findWasm: FindWasm): Open {
  return (name, options) => openDatabase(findWasm, name, options);
}
