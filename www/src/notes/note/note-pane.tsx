// The open note, or word of its absence.
import { useMemo, useState } from 'react';
import type { Database, Item } from 'settee';
import { useLive } from 'settee/react';
import { IconButton } from '../../shared/icon';
import { Pane } from '../pane';
import { LIST_LINK, TRASH_LINK } from '../route';
import { type Note, notesOf, tidy } from '../schema';
import type { Editing } from './editing';
import { Editor } from './editor';

function useNote(db: Database, id: string) {
  const { value, error } = useLive(
    () =>
      db.live.compute(async (read) => {
        const notes = read.collection<Note>('notes');
        const present = await notes.get(id);
        const [trashed] = present ? [] : await notes.all({ removed: true, prefix: id, limit: 1 });
        return { present, trashed: trashed?._id === id ? trashed : undefined };
      }),
    [db, id],
  );
  // A note that is deleted while open stays editable, since someone may be in the middle of a sentence.
  const [wasPresent, setWasPresent] = useState(false);
  if (value?.present && !wasPresent) setWasPresent(true);
  const found = value?.present ?? value?.trashed;
  const item = useMemo(() => found && { ...found, ...tidy(found) }, [found]);
  const absence = error?.message ?? (value && !found ? 'There is no such note here.' : undefined);
  return { item, isTrashed: value?.trashed !== undefined, wasPresent, absence };
}

function Preview({ item }: { item: Item<Note> }) {
  return (
    <div className="writing preview">
      <h2 className="title">{item.title || 'Untitled'}</h2>
      <p className="body">{item.body}</p>
      <ul>
        {item.checklist.map(({ id, text, done }) => (
          <li key={id}>{`${done ? '☑' : '☐'} ${text}`}</li>
        ))}
      </ul>
    </div>
  );
}

export function NotePane({ db, id }: { db: Database; id: string }) {
  const notes = notesOf(db);
  const { item, isTrashed, wasPresent, absence } = useNote(db, id);
  const version = isTrashed ? item?._version : undefined;
  const edit: Editing['edit'] = (change) =>
    void notes.update(id, (draft) => void change(Object.assign(draft, tidy(draft))), { version });
  const erase = async () => {
    if (!confirm('Delete this note and its history for good, on every device?')) return;
    await notes.erase(id);
    location.hash = TRASH_LINK;
  };
  const tools = item && (
    <>
      {item.created > 0 && (
        <span className="hint">
          {new Date(item.created).toLocaleDateString(undefined, { dateStyle: 'long' })}
        </span>
      )}
      <IconButton icon="trash" label="Delete note" isIdle={isTrashed} onClick={() => void notes.remove(id)} />
    </>
  );
  return (
    <Pane label="Note" back={{ href: LIST_LINK, label: 'Notes' }} tools={tools}>
      {absence && (
        <p className="notice" role="status">
          {absence}
        </p>
      )}
      {isTrashed && (
        <div className="notice" role="status">
          <div className="row wrap">
            <span className="grow">This note is in the trash.</span>
            <button className="small" onClick={() => void notes.undelete(id)}>
              Restore
            </button>
            <button className="small" onClick={() => void erase()}>
              Delete for good
            </button>
          </div>
        </div>
      )}
      {item &&
        (wasPresent ? <Editor db={db} items={notes} item={item} edit={edit} /> : <Preview item={item} />)}
    </Pane>
  );
}
