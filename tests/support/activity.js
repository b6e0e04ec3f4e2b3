// What the tests of history, the trash, indexes and conversion share.
import { open } from 'settee';
import { RowStorage } from '../../pkg/dist/storage/storage.js';
import { MapDisk } from './backend-suite.js';
import { eventually } from './helpers.js';

/** Gives a function that opens one stored database again and again, as restarts and other tabs do. */
export function reopener(t, disk = new MapDisk()) {
  const storage = new RowStorage(() => disk.connect());
  return async (options) => {
    const db = await open('test', { storage, ...options });
    t.after(() => db.close());
    return db;
  };
}

/** Subscribes until the test ends, and gives a function that waits until `pick` makes `expected` of the value. */
export function follow(t, live, pick = (value) => value) {
  t.after(live.subscribe(() => {}));
  const shown = () => JSON.stringify(pick(live.getSnapshot()));
  return (expected) => eventually(() => !live.loading && shown() === JSON.stringify(expected), 20_000);
}

export const idsOf = (items) => items?.map((item) => item._id ?? item.id);

/** Types enough into `body` that the item's early history is sealed. */
export async function typeLong(items, id, options) {
  for (let index = 0; index < 4500; index++) await items.splice(id, ['body'], index, 0, 'a', options);
}
