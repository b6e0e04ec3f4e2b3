// The list of notes, with the controls that narrow it.
import { useMemo, useState } from 'react';
import type { Database, Refused } from 'settee';
import { useLive } from 'settee/react';
import { Icon } from '../../shared/icon';
import { type Server, demoServer } from '../account/account';
import { TRASH_LINK, linkTo } from '../route';
import { notesOf, tidy } from '../schema';
import type { Mark } from './entry';
import { NoteList, SearchResults } from './note-list';
import { TagFilter } from './tag-filter';

interface SidebarProps {
  db: Database;
  server: Server | null;
  refusals: Refused[];
  openId: string | null;
}

export function Sidebar({ db, server, refusals, openId }: SidebarProps) {
  const notes = notesOf(db);
  const [words, setWords] = useState('');
  const [tag, setTag] = useState('');
  const unsent = useLive(() => (server ? db.live.unsent(server.url) : undefined), [db]).value;
  const marks = useMemo(
    () =>
      new Map<string, Mark>([
        ...(unsent ?? []).map(({ id }) => [id, 'Not uploaded'] as const),
        ...refusals.map(({ id }) => [id, 'Refused'] as const),
      ]),
    [unsent, refusals],
  );
  const create = async () => {
    const { _id } = await notes.create(tidy({ created: Date.now(), tags: tag ? [tag] : [] }));
    setWords('');
    location.hash = linkTo(_id);
  };
  return (
    <nav aria-label="Notes">
      <div className="row">
        <button className="primary" onClick={() => void create()}>
          <Icon name="plus" />
          New note
        </button>
        <a className="button quiet" href={TRASH_LINK}>
          <Icon name="trash" />
          Trash
        </a>
      </div>
      {server?.url === demoServer().url && (
        <p className="hint">Every visitor of this demo can see these notes.</p>
      )}
      <input
        type="search"
        aria-label="Search"
        placeholder="Search"
        value={words}
        onChange={({ target }) => setWords(target.value.toWellFormed())}
      />
      {words.trim() ? (
        <SearchResults notes={notes} words={words} marks={marks} openId={openId} />
      ) : (
        <>
          <TagFilter notes={notes} chosen={tag} onChoose={setTag} />
          <NoteList notes={notes} tag={tag} marks={marks} openId={openId} />
        </>
      )}
    </nav>
  );
}
