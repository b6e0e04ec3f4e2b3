import { useState } from 'react';
import { useLive } from 'settee/react';
import type { Notes } from '../schema';

const TOP_TAGS = 8;

interface TagFilterProps {
  notes: Notes;
  chosen: string;
  onChoose: (tag: string) => void;
}

export function TagFilter({ notes, chosen, onChoose }: TagFilterProps) {
  const [showsAll, showAll] = useState(false);
  const { value } = useLive(
    () =>
      notes.live.query<string, number | undefined>('topTags', {
        descending: true,
        limit: showsAll ? undefined : TOP_TAGS,
      }),
    [notes, showsAll],
  );
  const counts = new Map(value?.rows.map(({ key, value }) => [value, key]));
  // The chosen tag may have dropped out of the top, and must stay within reach to be turned off.
  if (chosen && !counts.has(chosen)) counts.set(chosen, undefined);
  if (counts.size === 0) return null;
  const tags = showsAll ? [...counts].sort(([left], [right]) => left.localeCompare(right)) : [...counts];
  const total = value?.total_rows ?? 0;
  return (
    <div className="row wrap tag-filter" role="group" aria-label="Filter by tag">
      {tags.map(([tag, count]) => (
        <button
          key={tag}
          className="chip"
          aria-pressed={tag === chosen}
          onClick={() => onChoose(tag === chosen ? '' : tag)}
        >
          <span>{tag}</span> <b>{count}</b>
        </button>
      ))}
      {total > TOP_TAGS && (
        <button className="chip quiet" onClick={() => showAll(!showsAll)}>
          {showsAll ? 'Fewer tags' : `All ${total} tags`}
        </button>
      )}
    </div>
  );
}
