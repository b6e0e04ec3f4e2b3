import type { Database, Item } from 'settee';
import type { Note, Notes } from '../schema';

/** What each part of the editor is given. */
export interface Editing {
  db: Database;
  items: Notes;
  item: Item<Note>;
  edit: (change: (note: Note) => unknown) => void;
}
