// What the drawing knows and the databases do not: who wrote each revision, and the revisions that they have dropped.

/** A map that lasts through reloads and is shared by tabs, until the visitor starts over. */
export function recall<Value>(name: string, id: string): Map<string, Value> {
  const kept = JSON.parse(localStorage.getItem(`settee-playground-${name}`) ?? '{}') as Record<
    string,
    [string, Value][]
  >;
  return new Map(kept[id]);
}

export function keep(name: string, id: string, map: Map<string, unknown>): void {
  localStorage.setItem(`settee-playground-${name}`, JSON.stringify({ [id]: [...map] }));
}
