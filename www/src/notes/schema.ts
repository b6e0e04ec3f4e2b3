// What a note is, how it merges, and the views over notes.
import { type Collection, type Database, type Emit, type ReducedRow, counter, rows, set, text } from 'settee';
import { searchable } from 'settee/search';

const EXCERPT_LENGTH = 120;

export interface Task {
  id: string;
  text: string;
  done: boolean;
}

export interface Note {
  title: string;
  body: string;
  checklist: Task[];
  tags: string[];
  count: number;
  /** Milliseconds since 1970. */
  created: number;
  /** The words of the formatted report, for search. The report itself is a Yjs document. */
  reportText?: string;
}

export type Notes = Collection<Note>;

/** What the list shows of a note. */
export interface Summary {
  title: string;
  excerpt: string;
  tags: string[];
  created: number;
  done: number;
  tasks: number;
}

/** Anyone who shares the database can write anything into a note, so each member is read as its type or as empty. */
export function tidy(note: Partial<Record<keyof Note, unknown>>): Note {
  const string = (value: unknown) => (typeof value === 'string' ? value : '');
  const number = (value: unknown) => (typeof value === 'number' ? value : 0);
  const array = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
  const tasks = array(note.checklist) as (Partial<Task> | null)[];
  return {
    title: string(note.title),
    body: string(note.body),
    checklist: tasks.flatMap((task) =>
      typeof task?.id === 'string'
        ? [{ ...task, id: task.id, text: string(task.text), done: task.done === true }]
        : [],
    ),
    tags: array(note.tags).map(string).filter(Boolean),
    count: number(note.count),
    created: number(note.created),
  };
}

export function summarise(item: object): Summary {
  const { title, body, tags, created, checklist } = tidy(item);
  const excerpt = body.slice(0, EXCERPT_LENGTH).toWellFormed();
  const done = checklist.filter((task) => task.done).length;
  return { title, excerpt, tags, created, done, tasks: checklist.length };
}

/** Every note is listed under the empty tag, and again under each of its own. */
function listNote(item: object, emit: Emit): void {
  const summary = summarise(item);
  for (const tag of ['', ...summary.tags]) emit([tag, summary.created], summary);
}

export const DEFINITIONS = {
  collections: {
    notes: {
      merge: { body: text(), checklist: rows('id', { text: text() }), tags: set(), count: counter() },
      search: searchable(['title', 'tags', 'body', 'checklist.text', 'reportText'], {
        boost: { title: 3, tags: 2 },
      }),
      // These maps call helpers, so a version spares the first query a check of every note.
      views: {
        listed: { map: listNote, version: 1 },
        byTag: {
          map: (item: object, emit: Emit) => tidy(item).tags.forEach((tag) => emit(tag)),
          reduce: '_count',
          version: 1,
        },
        // A view sorts by key alone, so sorting tags by their count takes a second view over the first one's results.
        topTags: {
          from: 'byTag',
          map: (row: ReducedRow, emit: Emit) => emit(row.value, row.key),
        },
      },
    },
  },
} as const;

export function notesOf(db: Database): Notes {
  return db.collection<Note>('notes');
}
