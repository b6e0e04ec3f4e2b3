// The open note, or word of its absence.
import { useEffect, useMemo, useRef, useState } from 'react';
import type { Database, Item } from 'settee';
import { useLive } from 'settee/react';
import { Icon, IconButton } from '../shared/icon';
import type { Editing } from './editing';
import { Editor } from './editor';
import { LIST_LINK } from './route';
import { type Note, type Notes, notesOf, tidy } from './schema';

/** A note that is deleted while open stays on the screen, since someone may be in the middle of a sentence. */
function useNote(notes: Notes, id: string) {
  const { value, loading, error } = useLive(() => notes.live.get(id), [notes, id]);
  const [lastSeen, setLastSeen] = useState<Item<Note>>();
  if (value && value !== lastSeen) setLastSeen(value);
  const item = useMemo(() => lastSeen && { ...lastSeen, ...tidy(lastSeen) }, [lastSeen]);
  return { item, isGone: !value && !loading, error };
}

export function NotePane({ db, id, deviceName }: { db: Database; id: string; deviceName: string }) {
  const notes = notesOf(db);
  const { item, isGone, error } = useNote(notes, id);
  const pane = useRef<HTMLElement>(null);
  // On a phone the list has just gone, and the focus with it.
  useEffect(() => pane.current?.focus({ preventScroll: true }), []);

  const meta = { by: deviceName };
  const version = isGone ? item?._version : undefined;
  const edit: Editing['edit'] = (change) =>
    void notes.update(id, (draft) => void change(Object.assign(draft, tidy(draft))), { meta, version });
  return (
    <article className="card note" ref={pane} tabIndex={-1} aria-label="Note">
      <div className="row spread toolbar">
        <a className="button quiet small back" href={LIST_LINK}>
          <Icon name="back" />
          Notes
        </a>
        {item && item.created > 0 && (
          <span className="hint">
            {new Date(item.created).toLocaleDateString(undefined, { dateStyle: 'long' })}
          </span>
        )}
        {item && (
          <IconButton
            icon="trash"
            label="Delete note"
            isIdle={isGone}
            onClick={() => void notes.remove(id, { meta })}
          />
        )}
      </div>
      {isGone && (
        <div className="notice" role="status">
          <div className="row spread">
            {error?.message ?? (version ? 'This note has been deleted.' : 'This note is not on this device.')}
            {version && (
              <button className="small" onClick={() => void notes.restore(id, version, { meta })}>
                Restore
              </button>
            )}
          </div>
        </div>
      )}
      {item && <Editor db={db} items={notes} item={item} meta={meta} edit={edit} />}
    </article>
  );
}
