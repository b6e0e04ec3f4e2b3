// The notes with a tag, newest first, and those that a search finds, best first.
import { type ReactNode, useState } from 'react';
import type { SearchHit } from 'settee';
import { useLive } from 'settee/react';
import { highlight } from 'settee/search';
import { type Note, type Notes, type Summary, summarise } from '../schema';
import { Entry, type Mark } from './entry';

const PAGE = 50;
/** How much of a text shows before and after its first match. */
const CONTEXT = { before: 30, after: 100 };

interface ListProps {
  notes: Notes;
  marks: Map<string, Mark>;
  openId: string | null;
}

interface EntriesProps {
  error: Error | undefined;
  whenEmpty: string;
  onMore: false | undefined | (() => unknown);
  children: ReactNode[] | undefined;
}

function Entries({ error, whenEmpty, onMore, children }: EntriesProps) {
  return (
    <>
      {error && <p className="notice danger">{error.message}</p>}
      {children?.length === 0 && <p className="hint no-notes">{whenEmpty}</p>}
      <ul className="entries">{children}</ul>
      {onMore && <button onClick={() => void onMore()}>Show more</button>}
    </>
  );
}

export function NoteList({ notes, tag, marks, openId }: ListProps & { tag: string }) {
  const { value, error, more } = useLive(
    () =>
      notes.live.page<Summary>('listed', {
        startkey: [tag, {}],
        endkey: [tag],
        descending: true,
        limit: PAGE,
      }),
    [notes, tag],
  );
  return (
    <Entries
      error={error}
      whenEmpty={tag ? 'No note has this tag.' : 'No notes yet.'}
      onMore={value?.hasMore && more}
    >
      {value?.rows.map(({ id = '', value }) => (
        <Entry key={id} id={id} summary={value} mark={marks.get(id)} isOpen={id === openId} />
      ))}
    </Entries>
  );
}

function passageOf(hit: SearchHit<Note>): ReactNode {
  const match = hit.matches.find(({ field }) => field !== 'title' && field !== 'tags');
  if (!match) return undefined;
  let end = 0;
  return highlight(hit, match.path).map(({ text, matched }, index) => {
    const start = end;
    end += text.length;
    if (start > match.start + CONTEXT.after) return null;
    if (matched) return <mark key={index}>{text}</mark>;
    const isCut = end === match.start && text.length > CONTEXT.before;
    return (isCut ? `…${text.slice(-CONTEXT.before)}` : text.slice(0, CONTEXT.after)).toWellFormed();
  });
}

export function SearchResults({ notes, words, marks, openId }: ListProps & { words: string }) {
  const [limit, setLimit] = useState(PAGE);
  const { value: hits, error } = useLive(() => notes.live.search(words, { limit }), [notes, words, limit]);
  return (
    <Entries
      error={error}
      whenEmpty="No note has these words."
      onMore={hits?.length === limit && (() => setLimit(limit + PAGE))}
    >
      {hits?.map((hit) => {
        const id = hit.item._id;
        return (
          <Entry key={id} id={id} summary={summarise(hit.item)} mark={marks.get(id)} isOpen={id === openId}>
            {passageOf(hit)}
          </Entry>
        );
      })}
    </Entries>
  );
}
