import type { Collection, Item, Json } from 'settee';
import { useRead } from './use-read';

interface LosingTitlesProps<T extends object> {
  items: Collection<T>;
  item: Item<T>;
  meta: Json;
}

/** Offers the titles that lost to a concurrent one. The other members merge, and have no losers. */
export function LosingTitles<T extends { title?: string }>({ items, item, meta }: LosingTitlesProps<T>) {
  const conflicts = useRead(() => items.conflicts(item._id), [items, item]) ?? [];
  const losers = conflicts.flatMap(({ path, value }) =>
    String(path) === 'title' && typeof value === 'string' ? [value] : [],
  );
  if (losers.length === 0) return null;

  const write = (title: string | undefined) =>
    items.update(item._id, (draft) => Object.assign(draft, { title }), { meta });
  const pick = async (title: string | undefined) => {
    // Writing the value that is there already records nothing, and would leave the losers listed.
    if (title === item.title) await write(losers[0]);
    await write(title);
  };
  return (
    <div className="notice" role="group" aria-label="Competing titles">
      <p>Two devices changed the title at once. Which should stay?</p>
      <div className="row wrap">
        {[...new Set([item.title, ...losers])].map((title) => (
          <button key={title} className="small choice" onClick={() => void pick(title)}>
            {title || 'No title'}
          </button>
        ))}
      </div>
    </div>
  );
}
