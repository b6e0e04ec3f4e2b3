import { useState } from 'react';
import type { Database } from 'settee';
import { useLive } from 'settee/react';
import { Pane } from '../pane';
import { LIST_LINK } from '../route';
import { notesOf, summarise } from '../schema';
import { Entry } from './entry';

const PAGE = 50;

export function Trash({ db }: { db: Database }) {
  const notes = notesOf(db);
  const [limit, setLimit] = useState(PAGE);
  const { value: removed, error } = useLive(
    () => notes.live.all({ removed: true, descending: true, limit }),
    [notes, limit],
  );
  return (
    <Pane label="Trash" back={{ href: LIST_LINK, label: 'Notes' }}>
      <h2 className="heading">Trash</h2>
      <p className="hint">
        {error?.message ??
          (removed?.length === 0
            ? 'The trash is empty.'
            : 'Open a note to restore it, or to delete it for good.')}
      </p>
      <ul className="entries trashed">
        {removed?.map((note) => (
          <Entry key={note._id} id={note._id} summary={summarise(note)} />
        ))}
      </ul>
      {removed?.length === limit && <button onClick={() => setLimit(limit + PAGE)}>Show more</button>}
    </Pane>
  );
}
