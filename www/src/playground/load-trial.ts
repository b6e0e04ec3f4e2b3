// Fills a database of its own in IndexedDB, times what an app would do with it, and deletes it.
import { type Emit, counter, open } from 'settee';

export const ITEMS = 50_000;
const BATCH = 2500;
const SITES = 100;
const NAME = 'playground-load';

interface Reading {
  site: string;
  title: string;
  visits: number;
}

export interface Timing {
  task: string;
  milliseconds: number;
  /** What the database answered. */
  outcome: string;
}

const bySite = {
  map: ({ site, visits }: Reading, emit: Emit) => emit(site, visits),
  reduce: '_sum',
} as const;

function openTrial() {
  // Indexing in the background would blur the time of writing with that of indexing.
  return open(NAME, {
    persist: false,
    indexing: 'on-query',
    collections: { readings: { merge: { visits: counter() }, views: { bySite } } },
  });
}

function reading(number: number): Reading & { _id: string } {
  return {
    _id: `reading-${number}`,
    site: `Site ${number % SITES}`,
    title: `Reading ${number}`,
    visits: number % 7,
  };
}

async function run(onWritten: (count: number) => void, onTiming: (timing: Timing) => void): Promise<void> {
  const time = async (task: string, work: () => Promise<string>) => {
    const start = performance.now();
    const outcome = await work();
    onTiming({ task, milliseconds: performance.now() - start, outcome });
  };
  // A page that was closed in mid-run has left its items behind.
  await (await openTrial()).destroy();
  let db = await openTrial();
  const readings = () => db.collection<Reading>('readings');
  const sum = async () =>
    `${Number((await readings().query('bySite')).rows[0]?.value).toLocaleString('en')} visits`;
  try {
    await time('Write', async () => {
      let written = 0;
      while (written < ITEMS) {
        written += (
          await readings().createMany(Array.from({ length: BATCH }, (_, n) => reading(written + n)))
        ).length;
        onWritten(written);
      }
      return `${written.toLocaleString('en')} items`;
    });
    await time('Index and sum', sum);
    await db.close();
    await time('Reopen and read one', async () => {
      db = await openTrial();
      return (await readings().get(`reading-${ITEMS / 2}`))?.title ?? 'Missing';
    });
    await time('Query a site', async () => {
      const { rows } = await readings().query('bySite', { key: 'Site 42', reduce: false });
      return `${rows.length} rows`;
    });
    await time('Edit one, sum again', async () => {
      await readings().update('reading-0', (item) => (item.visits += 1));
      return sum();
    });
  } finally {
    await db.destroy();
  }
}

/** Tabs take turns, since they would share the database. */
export async function runLoadTrial(...listeners: Parameters<typeof run>): Promise<void> {
  await navigator.locks.request(NAME, () => run(...listeners));
}
