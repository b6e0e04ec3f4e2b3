// Lists a server's items, a page of records at a time.
import { isObject } from '../common/json.js';
import { scopesOf } from '../items/scopes.js';
import type { Item, ListOptions } from '../types/items.js';
import { type Scan, compareEscaped, listScopes, scanItems } from './scan.js';
import type { ServerItems } from './server-items.js';

/** A record may be a pack of 256 kB. */
const MAX_RECORDS_PER_PAGE = 500;
/** An item is packed once it has eight. */
const RECORDS_PER_ITEM = 4;
const SCOPES_AT_ONCE = 10;

async function listScope(
  source: ServerItems,
  scan: Scan,
  { removed, limit = Infinity }: ListOptions,
  isWanted: (item: Item) => boolean,
): Promise<Item[]> {
  const found: Item[] = [];
  for await (const { items, records } of scanItems(source, scan)) {
    const merged = await source.inWorkspace(async (workspace) => {
      await source.complete(workspace, items, records);
      return workspace.collection(scan.collection).all({ scope: scan.scope, removed });
    });
    const byId = new Map(merged.filter(isWanted).map((item) => [item._id, item]));
    found.push(...items.flatMap(({ id }) => byId.get(id) ?? []));
    if (found.length >= limit) break;
  }
  return found;
}

export async function listItems(
  source: ServerItems,
  collection: string,
  options: ListOptions,
): Promise<Item[]> {
  // An empty collection refuses the options that a full one would.
  await source.inWorkspace((workspace) => workspace.collection(collection).all(options));
  const { prefix = '', after, limit = Infinity, descending = false } = options;
  if (limit === 0) return [];
  const order = (left: Pick<Item, '_id' | '_scope'>, right: typeof left) =>
    (descending ? -1 : 1) *
    (compareEscaped(left._id, right._id) || compareEscaped(left._scope ?? '', right._scope ?? ''));
  const from = isObject(after) ? after._id : after;
  const isWanted = (item: Item) =>
    options.scopes !== undefined && isObject(after) ? order(item, after) > 0 : item._id !== from;
  const recordsPerPage = Math.min((limit + 2) * RECORDS_PER_ITEM, MAX_RECORDS_PER_PAGE);
  const list = (scope: string) =>
    listScope(source, { collection, scope, prefix, from, descending, recordsPerPage }, options, isWanted);

  const asked = scopesOf(options) ?? [options.scope ?? ''];
  const scopes = asked === '*' ? await listScopes(source, collection) : [...new Set(asked)];
  let found: Item[] = [];
  while (scopes.length > 0) {
    const lists = await Promise.all(scopes.splice(0, SCOPES_AT_ONCE).map(list));
    found = [found, ...lists].flat().sort(order).slice(0, limit);
  }
  return found;
}
