import type { Collection, Database } from 'settee';
import { useLive } from 'settee/react';

interface LosingTitlesProps<T extends object> {
  db: Database;
  items: Collection<T>;
  id: string;
}

/** Offers a choice among concurrent titles. The other members merge, and have no losers. */
export function LosingTitles<T extends object>({ db, items, id }: LosingTitlesProps<T>) {
  const { value: titles = [] } = useLive(
    () =>
      db.live.compute(async (read) => {
        const snapshot = read.collection(items.name);
        const [item, conflicts] = [await snapshot.get(id), await snapshot.conflicts(id)];
        const losers = conflicts.filter(({ path }) => String(path) === 'title').map(({ value }) => value);
        return [...new Set([item?.title, ...losers])].filter((title) => typeof title === 'string');
      }),
    [db, items, id],
    { keepPrevious: false },
  );
  if (titles.length < 2) return null;
  // An update that keeps the title which shows would record nothing. `reset` records the choice either way.
  const pick = (title: string) => db.collection(items.name).reset(id, ['title'], title);
  return (
    <div className="notice" role="group" aria-label="Competing titles">
      <p>Two devices changed the title at once. Which should stay?</p>
      <div className="row wrap">
        {titles.map((title) => (
          <button key={title} className="small choice" onClick={() => void pick(title)}>
            {title || 'No title'}
          </button>
        ))}
      </div>
    </div>
  );
}
