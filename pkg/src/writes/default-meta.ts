// The option `meta` of `open`, which is added to every change that the app makes.
import { badRequest } from '../common/errors.js';
import { encode, isObject, toJson } from '../common/json.js';
import { typeName } from '../common/realms.js';
import type { Connection } from '../runtime/connection.js';
import type { Edit } from './edit.js';

type MetaSource = () => unknown;

/** An erase makes no change, and every device must make the others alike. */
const WITHOUT_META: readonly Edit['action'][] = ['seed', 'upgrade', 'mirror', 'erase'];

const sources = new WeakMap<Connection, MetaSource>();

/** A value is checked and copied at once, and a function's result at each commit. */
export function metaSource(option: unknown): MetaSource | undefined {
  const copy = (meta: unknown) => {
    if (typeName(Object(meta) as object) !== 'Promise') return toJson(meta, 'meta');
    (meta as Promise<unknown>).catch(() => {});
    throw badRequest('The option `meta` cannot be async.');
  };
  if (typeof option === 'function') return () => copy((option as MetaSource)());
  const meta = copy(option) ?? undefined;
  return meta === undefined ? meta : () => meta;
}

export function setDefaultMeta(connection: Connection, source: MetaSource): void {
  sources.set(connection, source);
}

/** Two objects are joined member by member. Otherwise the edit's own `meta` wins whole. */
export function withDefaultMeta(connection: Connection, edits: Edit[]): Edit[] {
  const takesMeta = ({ action }: Edit) => !WITHOUT_META.includes(action);
  const source = sources.get(connection);
  const shared = (source && edits.some(takesMeta) ? source() : undefined) ?? undefined;
  if (shared === undefined) return edits;
  return edits.map((edit) => {
    if (!takesMeta(edit)) return edit;
    const own = edit.meta === undefined ? shared : (JSON.parse(encode(edit.meta, 'options.meta')) as unknown);
    return { ...edit, meta: isObject(shared) && isObject(own) ? { ...shared, ...own } : own };
  });
}
