// The user's arrangement of a list's rows, in a form that can be laid over someone else's.

export interface RowOrder {
  /** The ids of the rows, as the user last saw them. */
  ids: string[];
  /** Those that the user has added or moved. The others stay as the item has them. */
  placed: string[];
}

/** The most rows that are in the same order in both lists. */
function unmoved(before: string[], after: string[]): Set<string> {
  type Chain = { id: string; rank: number; previous: Chain | undefined };
  const ranks = new Map(before.map((id, rank) => [id, rank]));
  // For each length, the chain of that length that ends lowest.
  const chains: Chain[] = [];
  for (const id of after.filter((id) => ranks.has(id))) {
    const rank = ranks.get(id) as number;
    let [low, high] = [0, chains.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((chains[middle] as Chain).rank < rank) low = middle + 1;
      else high = middle;
    }
    chains[low] = { id, rank, previous: chains[low - 1] };
  }
  const ids = new Set<string>();
  for (let chain = chains.at(-1); chain; chain = chain.previous) ids.add(chain.id);
  return ids;
}

export function orderOf(before: string[], after: string[]): RowOrder {
  const kept = unmoved(before, after);
  return { ids: after, placed: after.filter((id) => !kept.has(id)) };
}

/** One arrangement after another. */
export function joinOrders(earlier: RowOrder, later: RowOrder): RowOrder {
  return { ids: later.ids, placed: [...new Set([...earlier.placed, ...later.placed])] };
}

/** The rows, with each that the user placed after the one that it then followed. */
export function arrange(rows: Map<string, unknown>, order: RowOrder): unknown[] {
  const placed = new Set(order.placed);
  const first: unknown[] = [];
  const groups = new Map([...rows].map(([id, row]) => [id, [row]]));
  let group = first;
  for (const id of order.ids.filter((id) => rows.has(id))) {
    if (!placed.has(id)) group = groups.get(id) as unknown[];
    else if (groups.delete(id)) group.push(rows.get(id));
  }
  return [first, ...groups.values()].flat();
}
