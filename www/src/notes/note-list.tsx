import { useState } from 'react';
import { useLive } from 'settee/react';
import { linkTo } from './route';
import type { Notes, Summary } from './schema';

const PAGE = 50;
const TOP_TAGS = 8;

function TopTags({
  notes,
  chosen,
  onChoose,
}: {
  notes: Notes;
  chosen: string;
  onChoose: (tag: string) => void;
}) {
  const { value } = useLive(
    () => notes.live.query<string, number | undefined>('topTags', { descending: true, limit: TOP_TAGS }),
    [notes],
  );
  const counts = new Map(value?.rows.map(({ key, value }) => [value, key]));
  // The chosen tag may have dropped out of the top, and must stay within reach to be turned off.
  if (chosen && !counts.has(chosen)) counts.set(chosen, undefined);
  if (counts.size === 0) return null;
  return (
    <div className="row wrap top-tags" role="group" aria-label="Top tags">
      {[...counts].map(([tag, count]) => (
        <button
          key={tag}
          className="chip"
          aria-pressed={tag === chosen}
          onClick={() => onChoose(tag === chosen ? '' : tag)}
        >
          <span>{tag}</span> <b>{count}</b>
        </button>
      ))}
    </div>
  );
}

function Entry({ id, summary, isOpen }: { id: string; summary: Summary; isOpen: boolean }) {
  const { title, excerpt, tags, created, done, tasks } = summary;
  const day =
    created > 0 && new Date(created).toLocaleDateString(undefined, { day: 'numeric', month: 'short' });
  const facts = [day, tasks > 0 && `${done} of ${tasks} done`, tags.join(', ')].filter(Boolean);
  return (
    <li>
      <a href={linkTo(id)} aria-current={isOpen && 'page'}>
        <strong>{title || 'Untitled'}</strong>
        {excerpt && <span>{excerpt}</span>}
        <span className="hint">{facts.join(' · ')}</span>
      </a>
    </li>
  );
}

export function NoteList({ notes, openId }: { notes: Notes; openId: string | null }) {
  const [tag, setTag] = useState('');
  const [limit, setLimit] = useState(PAGE);
  const { value, error } = useLive(
    () =>
      notes.live.query<Summary>('listed', {
        startkey: [tag, {}],
        endkey: [tag],
        descending: true,
        limit: limit + 1,
      }),
    [notes, tag, limit],
  );
  // The last rows stay while the next are read, so that the list keeps its place and its focus.
  const [rows, setRows] = useState(value?.rows);
  if (value && value.rows !== rows) setRows(value.rows);
  return (
    <>
      <TopTags notes={notes} chosen={tag} onChoose={setTag} />
      {error && <p className="notice danger">{error.message}</p>}
      {rows?.length === 0 && (
        <p className="hint no-notes">{tag ? 'No note has this tag.' : 'No notes yet.'}</p>
      )}
      <ul className="entries">
        {rows?.slice(0, limit).map(({ id = '', value }) => (
          <Entry key={id} id={id} summary={value} isOpen={id === openId} />
        ))}
      </ul>
      {rows && rows.length > limit && <button onClick={() => setLimit(limit + PAGE)}>Show more</button>}
    </>
  );
}
