// `createIndex`, `getIndexes` and `deleteIndex`, in PouchDB's shapes. A local document lists the indexes that they make.
import { checkName } from '../common/checks.js';
import { badRequest, conflict, notFound } from '../common/errors.js';
import { CREATED_INDEXES } from '../common/ids.js';
import { type Fields, checkObject, isObject } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import { isSameData } from '../common/same-data.js';
import { upsert } from '../documents/upsert.js';
import type { Connection } from '../runtime/connection.js';
import type * as Types from '../types/queries.js';
import { type CreatedIndex, designId } from './catalog.js';
import type { Queries } from './queries.js';

type Known = Omit<CreatedIndex, 'ddoc'> & { ddoc: string | null };

const BY_ID = { ddoc: null, name: '_all_docs', fields: ['_id'] };
const NAMES = { fields: true, name: true, ddoc: true, type: true } as const;
const ADVICE = {
  partial_filter_selector: 'An index never changes a result, so put those conditions in the selector.',
};

function fieldName(field: unknown): unknown {
  const [[name, direction] = [], ...others] = isObject(field) ? Object.entries(field) : [];
  return others.length === 0 && (direction === 'asc' || direction === 'desc') ? name : field;
}

function parseRequest(given: unknown, collection: string | undefined) {
  const owner = '`createIndex`';
  const outer = knownOptions<Fields>(checkObject(given, 'request'), { ...NAMES, index: true }, owner, ADVICE);
  const request = { ...outer, ...knownOptions(outer.index as Fields, NAMES, owner, ADVICE) };
  const fields = Array.isArray(request.fields) ? Array.from(request.fields, fieldName) : [];
  if (fields.length === 0 || !fields.every((field) => typeof field === 'string'))
    throw badRequest(
      "`createIndex` needs `fields`: an array of names, or of objects such as `{ due: 'asc' }`.",
    );
  if ((request.type ?? 'json') !== 'json') throw badRequest("The `type` of an index must be 'json'.");
  const name = checkName(request.name ?? `idx-${fields.join()}`, "index's name");
  const ddoc = designId(checkName(request.ddoc ?? name, 'option `ddoc`'));
  return {
    wanted: { collection, name, ddoc, fields },
    isNamed: (request.name ?? request.ddoc) !== undefined,
  };
}

/** Each with the index of ids first. */
async function listIndexes({ indexer, catalog }: Queries, collection: string | undefined): Promise<Known[]> {
  await indexer.refresh();
  const indexes = catalog.mangoIndexes(collection);
  return [BY_ID, ...indexes.map((index) => ({ ...index.identity, ddoc: catalog.ddocOf(index) }) as Known)];
}

/** Has `change` make a new list of one collection's created indexes, unless it gives false. Resolves to whether it did. */
async function changeList(
  connection: Connection,
  collection: string | undefined,
  change: (indexes: CreatedIndex[]) => CreatedIndex[] | false,
): Promise<boolean> {
  const { updated } = await upsert(connection, CREATED_INDEXES, ({ indexes = [] }) => {
    const all = indexes as CreatedIndex[];
    const own = change(all.filter((index) => index.collection === collection));
    return own && { indexes: [...all.filter((index) => index.collection !== collection), ...own] };
  });
  return updated;
}

export async function createIndex(
  connection: Connection,
  queries: Queries,
  collection: string | undefined,
  request: Types.CreateIndexRequest,
): Promise<Types.CreateIndexResult> {
  const { wanted, isNamed } = parseRequest(request, collection);
  if (wanted.fields[0] === '_id') return { result: 'exists', id: null, name: BY_ID.name };
  // The engine reads the names of the fields. A faulty one that was stored would fail every `find`.
  await connection.call((engine) => engine.indexStatus([queries.catalog.define(wanted)]));
  const declared = (await listIndexes(queries, collection)).filter(({ ddoc }) => ddoc === null);
  let found: Known | undefined;
  const isCreated = await changeList(connection, collection, (created) => {
    const known = [...declared, ...created];
    const namesake = known.find(({ name }) => name === wanted.name);
    found = (isNamed ? [namesake] : known).find((index) => isSameData(index?.fields, wanted.fields));
    if (!found && namesake && namesake.ddoc !== wanted.ddoc)
      throw conflict(`Another index is named "${wanted.name}".`);
    return !found && [...created.filter((index) => index !== namesake), wanted];
  });
  const { name, ddoc } = found ?? wanted;
  await queries.indexer.refresh();
  const index = queries.catalog.mangoIndexes(collection).find(({ identity }) => identity.name === name);
  if (index && isCreated) await queries.indexer.catchUp(index);
  return { result: isCreated ? 'created' : 'exists', id: ddoc, name };
}

export async function getIndexes(queries: Queries, collection: string | undefined): Promise<Types.IndexList> {
  const indexes = (await listIndexes(queries, collection)).map(
    ({ ddoc, name, fields }, position): Types.IndexDescription => ({
      ddoc,
      name,
      type: position === 0 ? 'special' : 'json',
      def: { fields: fields.map((field) => ({ [field]: 'asc' })) },
    }),
  );
  return { total_rows: indexes.length, indexes };
}

export async function deleteIndex(
  connection: Connection,
  queries: Queries,
  collection: string | undefined,
  given: Types.IndexName,
): Promise<{ ok: true }> {
  const names = { name: true, ddoc: true, type: true, def: true } as const;
  const { name, ddoc } = knownOptions<Fields>(
    typeof given === 'string' ? { name: given } : given,
    names,
    '`deleteIndex`',
  );
  const isMeant = (index: Known) => index.name === name && (id ?? index.ddoc) === index.ddoc;
  const id = ddoc === undefined || ddoc === null ? undefined : designId(checkName(ddoc, 'option `ddoc`'));
  checkName(name, "index's name");
  const remove = (created: CreatedIndex[]) =>
    created.some(isMeant) && created.filter((index) => !isMeant(index));
  if (!(await changeList(connection, collection, remove))) {
    if ((await listIndexes(queries, collection)).some(isMeant))
      throw badRequest(
        `The index "${name as string}" cannot be deleted, since \`createIndex\` did not make it.`,
      );
    throw notFound(`There is no index "${name as string}".`);
  }
  await queries.indexer.reclaim(true);
  return { ok: true };
}
