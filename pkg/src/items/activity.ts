// Reads what has changed in a collection, when and by whom, and what has been removed.
import { badRequest } from '../common/errors.js';
import { checkText, encodeOptions, isObject } from '../common/json.js';
import { type OptionNames, knownOptions } from '../common/known-options.js';
import type { UpgradeCode } from '../generated/engine.js';
import { parseReply, parseRows } from '../runtime/chunked-reply.js';
import type { Connection } from '../runtime/connection.js';
import { VERSION } from '../schema/shape.js';
import type * as Types from '../types/activity.js';
import type { Item, ListOptions, ScopeOptions, ScopesOptions, Version } from '../types/items.js';
import type { ItemStore } from './item-store.js';
import { SCOPE, SCOPES } from './options.js';
import { scopesOf } from './scopes.js';

const CHANGES: OptionNames<Types.ItemChangesOptions> = {
  ...SCOPES,
  since: true,
  limit: true,
  include_docs: true,
};

/** The engine takes a list of scopes, or none for all. */
function withScopeList(options: ScopesOptions): object {
  const scopes = scopesOf(options);
  return { ...options, scopes: scopes === '*' ? undefined : scopes };
}

export async function listRemoved<T extends object>(
  connection: Connection,
  collection: string,
  options: ListOptions,
): Promise<Item<T>[]> {
  const { removed, after } = options;
  if (removed !== true) throw badRequest('The option `removed` must be true or false.');
  const place = isObject(after) && { after: checkText(after._id, 'id'), afterScope: after._scope ?? '' };
  const query = encodeOptions({ ...withScopeList(options), ...place });
  return connection.rows((engine) => engine.removedItems(collection, query));
}

export async function readInfo(
  connection: Connection,
  collection: string,
  given: string | readonly string[],
  options: ScopeOptions | undefined,
): Promise<Types.ItemInfo | undefined | (Types.ItemInfo | undefined)[]> {
  const ids = Array.from(Array.isArray(given) ? given : [given], (id) => checkText(id, 'id'));
  const request = encodeOptions({ collection, ids, ...knownOptions(options, SCOPE, '`info`') });
  const rows = await connection.rows<Types.ItemInfo | null>((engine) => engine.itemInfo(request));
  const infos = rows.map((info) => info ?? undefined);
  return Array.isArray(given) ? infos : infos[0];
}

export async function readItemChanges(
  connection: Connection,
  store: ItemStore,
  given: Types.ItemChangesOptions | undefined,
): Promise<Types.ItemChangesResult> {
  const options = knownOptions(given, CHANGES, '`changes`', { live: 'Use `live.changes`.' });
  const query = encodeOptions(withScopeList(options));
  const chunks = await connection.call((engine) => engine.collectionChanges(store.name, query));
  const results = parseRows<Types.ChangedItem>(chunks);
  for (const row of results) if (row.doc) row.doc = await store.present(row.doc);
  return { results, ...parseReply<{ last_seq: number }>(chunks) };
}

/** Both versions are compared in the present shape, so an upgrade is no difference. */
export async function readDiff(
  connection: Connection,
  target: { collection: string; id: string; from: Version; to: Version | undefined },
  options: ScopeOptions | undefined,
  upgrade: UpgradeCode | undefined,
): Promise<Types.Difference[]> {
  const { collection, id, from, to } = target;
  if (![from, to ?? []].every((ids) => Array.isArray(ids) && ids.every((id) => typeof id === 'string')))
    throw badRequest(
      "`diff` takes versions, such as an item's `_version`, or a change's `parents` and `[id]`.",
    );
  const known = knownOptions(options, SCOPE, '`diff`');
  const request = encodeOptions({ collection, id: checkText(id, 'id'), from, version: to, ...known });
  const differences = await connection.rows<Types.Difference>((engine) => engine.itemDiff(request, upgrade));
  if (!upgrade) return differences;
  for (const { path, before, after } of differences)
    if (path.length === 0) delete ((before ?? after) as Record<string, unknown>)[VERSION];
  return differences.filter(({ path }) => path[0] !== VERSION);
}
