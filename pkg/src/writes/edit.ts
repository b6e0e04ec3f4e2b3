// The commands that change an item, as the engine reads them. It checks what the app gave, so some members are unknown.
import type { Fields, Json } from '../common/json.js';
import type { Item, MemberPath, Version } from '../types/items.js';
import type { Origins } from './origins.js';

interface Common {
  collection: string;
  scope?: unknown;
  /** Only `create` may lack it. */
  id?: unknown;
  /** The version that the app read. The default is the latest. */
  version?: Version;
  meta?: unknown;
  value?: unknown;
  /** Whether the value and the options are checked copies already. */
  isCopy?: true;
  /** The JSON of what the value was made from, unless that is what its version shows. */
  base?: string;
}

/** Records the difference between a value and its version. */
export interface SaveEdit extends Common {
  action: 'save';
  value: Item;
  /** Which elements of the draft the value's arrays hold. */
  origins?: Origins;
  /** If this device has changed the item since the version: `latest` fails, and `merge` fails where the two overlap. */
  guard?: 'latest' | 'merge';
  /** Present for the app's own `save`. `items/forms.ts` describes the members. */
  form?: { isRead: boolean; change?: string; stated?: string; copy?: string };
}

/** Gives a whole value. Every device makes the same change of a `seed` or an `upgrade`. */
export interface ValueEdit extends Common {
  action: 'create' | 'seed' | 'upgrade';
  value: Fields;
}

export interface SpliceEdit extends Common {
  action: 'splice';
  path: MemberPath;
  index: number;
  deleteCount: number;
  text: string;
}

/** One replacement in a text, by the labels of letters. `text/labels.ts` describes those. */
export interface Stroke {
  /** The letter that its text goes directly after. */
  left: readonly [strand: string, number: number] | undefined;
  cuts: (readonly [strand: string, from: number, count: number])[];
  /** The first letter of its text, and what that is a copy of. */
  first: readonly [strand: string, number: number];
  original: readonly [strand: string, number: number] | undefined;
  text: string;
}

/** What was typed into a text handle. */
export interface TypeEdit extends Common {
  action: 'type';
  path: MemberPath;
  strokes: Stroke[];
  /** For a schema, on the first of a commit's edits: what they all leave, and where. As a function, it is not sent. */
  result?: () => { path: MemberPath; text: string };
}

export interface ResetEdit extends Common {
  action: 'reset';
  path: MemberPath;
  value: Json;
}

export type Edit =
  | SaveEdit
  | ValueEdit
  | SpliceEdit
  | TypeEdit
  | ResetEdit
  | (Common & { action: 'remove' | 'erase' | 'touch' })
  | (Common & { action: 'delta'; value: object; at: number; needs: unknown[]; isMerge?: boolean })
  | (Common & { action: 'undelete'; dropLostFiles?: boolean })
  | (Common & { action: 'mirror'; value: Fields; generation: number })
  | (Common & { action: 'move'; to: string })
  | (Common & { action: 'cancel'; change: string })
  | (Common & { action: 'restore'; to: Version })
  | (Common & { action: 'attach'; name: string; type: string })
  | (Common & { action: 'detach'; name: string })
  | (Common & { action: 'append'; value: unknown; expectedVersion?: Version });
