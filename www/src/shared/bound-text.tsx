// Text boxes that edit one string of an item.
import { type HTMLAttributes, useEffect, useLayoutEffect, useRef } from 'react';
import type { Collection, Item, Json } from 'settee';
import { Binding, type Field, type Snapshot } from './binding';
import { type TextBox, findSplice } from './text-edits';

/** A member's name, or an array's name, a row's id and the row's member. */
type Path = [string] | [string, string, string];

interface Target<T extends object> {
  items: Collection<T>;
  item: Item<T>;
  path: Path;
  /** Whether the string has the rule `text()`. Only a top-level member may be without it. */
  merges: boolean;
  meta: Json;
}

function snapshotOf(item: Item<object>, [name, rowId, member = '']: Path): Snapshot {
  const top = (item as unknown as Record<string, unknown>)[name];
  const rows = (Array.isArray(top) ? top : []) as (Record<string, unknown> | null)[];
  const text = rowId === undefined ? top : rows.find((row) => row?.id === rowId)?.[member];
  return { text: typeof text === 'string' ? text : '', version: item._version };
}

function fieldOf<T extends object>({ items, item: { _id }, path, merges, meta }: Target<T>): Field {
  const splice: Field['write'] = async ({ text: before, version }, after, caret) => {
    const { index, deleteCount, text } = findSplice(before, after, caret);
    const change = await items.splice(_id, path, index, deleteCount, text, { version, meta });
    return change ? [change] : version;
  };
  const replace: Field['write'] = async ({ version }, text) => {
    const write = (draft: T) => Object.assign(draft, { [path[0]]: text });
    const { _version: heads } = await items.update(_id, write, { version, meta });
    // The item's new version may include edits that the typist has not seen, and must not overwrite unawares.
    const own = (await items.history(_id)).findLast(
      ({ id, ops }) => heads.includes(id) && ops[0]?.value === text,
    );
    return own ? [own.id] : version;
  };
  return {
    merges,
    read: () => items.get(_id).then((item) => item && snapshotOf(item, path)),
    write: merges ? splice : replace,
  };
}

interface BoundTextProps<T extends object> extends Target<T> {
  multiline?: boolean;
  box?: HTMLAttributes<TextBox> & { placeholder?: string; rows?: number };
}

export function BoundText<T extends object>({ multiline, box, ...target }: BoundTextProps<T>) {
  const element = useRef<HTMLInputElement & HTMLTextAreaElement>(null);
  const binding = useRef<Binding>(null);
  const { items, item, path, meta } = target;
  useLayoutEffect(() => {
    const bound = new Binding(element.current as TextBox, fieldOf(target), snapshotOf(item, path));
    binding.current = bound;
    return () => bound.close();
  }, [items, item._id, JSON.stringify([path, meta])]);
  useEffect(() => binding.current?.refresh(), [item]);
  return multiline ? (
    <textarea ref={element} {...box} />
  ) : (
    <input ref={element} autoComplete="off" {...box} />
  );
}
