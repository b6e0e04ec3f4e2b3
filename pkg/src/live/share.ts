// Gives a new result the objects of the last one, wherever they are equal.
import { type Fields, isObject } from '../common/json.js';
import { isRootPrototype } from '../common/realms.js';
import { isSameData } from '../common/same-data.js';

function isPlain(value: unknown): value is Fields {
  return isObject(value) && isRootPrototype(Object.getPrototypeOf(value) as object | null);
}

function isDocument(value: unknown): value is Fields {
  return isPlain(value) && typeof value._id === 'string';
}

/** What an element is known by when it moves: its own id or key, that of a document in it, or else its content. */
function nameOf(element: unknown): unknown {
  if (typeof element !== 'object' || element === null) return element;
  const own = element as Fields;
  const hasName = (own._id ?? own.id ?? own.key) !== undefined;
  const named = hasName ? own : Object.values(own).find(isDocument);
  return JSON.stringify(named ? [named._id ?? named.id, named._scope ?? named.scope, named.key] : own);
}

function shareElements(last: unknown[], next: unknown[]): unknown[] {
  const byName = new Map<unknown, unknown[]>();
  for (const element of [...last].reverse()) {
    const name = nameOf(element);
    if (!byName.get(name)?.push(element)) byName.set(name, [element]);
  }
  const shared = next.map((element) => shareParts(byName.get(nameOf(element))?.pop(), element));
  const isAll = (other: unknown[]) => shared.every((element, index) => Object.is(element, other[index]));
  return last.length === next.length && isAll(last) ? last : isAll(next) ? next : shared;
}

function shareMembers(last: Fields, next: Fields): Fields {
  const names = Object.keys(next);
  // A file's digest vouches for its Blob.
  const isSameFile = typeof next.digest === 'string' && next.digest === last.digest && isObject(next.data);
  const members = names.map((name) =>
    isSameFile && name === 'data' ? last.data : shareParts(last[name], next[name]),
  );
  const isSame = (name: string, index: number) => name in last && Object.is(members[index], last[name]);
  if (names.length === Object.keys(last).length && names.every(isSame)) return last;
  // The app may be editing the last read of a document, so the next shares only other documents with it.
  const kept = names.map((name, index) => {
    const member = isDocument(next) && !isDocument(next[name]) ? next[name] : members[index];
    return [name, member] as const;
  });
  return kept.every(([name, member]) => Object.is(member, next[name])) ? next : Object.fromEntries(kept);
}

function shareParts(last: unknown, next: unknown): unknown {
  if (Object.is(last, next)) return last;
  if (Array.isArray(last) && Array.isArray(next)) return shareElements(last, next);
  if (isPlain(last) && isPlain(next)) return shareMembers(last, next);
  return isSameData(last, next) ? last : next;
}

/** Gives `last` itself if nothing differs. It changes neither. */
export function share<T>(last: unknown, next: T): T {
  try {
    return shareParts(last, next) as T;
  } catch {
    // An app's own value may hold a cycle, or what JSON cannot name.
    return next;
  }
}
