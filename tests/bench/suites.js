// Each suite runs some workloads for one contender, in a fresh profile on disk.
import { counter, open } from '../../pkg/dist/node.js';
import { createDatabase } from '../support/couch.js';
import { documents } from './data.js';
import { fileMemory } from './file-memory.js';
import { firstVisit } from './first-visit.js';
import { ACTIVITY_SUITES } from './activity-suites.js';
import { YJS_SUITES } from './yjs-suites.js';
import { END_TO_END_SUITES } from './end-to-end-suites.js';
import { ENCRYPTION_SUITES } from './encryption-suites.js';
import { HANDLE_SUITES } from './handle-suites.js';
import { HISTORY_SUITES } from './history-suites.js';
import { LIVE_SUITES } from './live-suites.js';
import { NODE_SUITES } from './node-suites.js';
import { SEARCH_SUITES } from './search-suites.js';
import { SMALL } from './workloads.js';

const [LARGE, ITEMS, EDITS] = [100_000, 1000, 40];
/** So many documents are ten times the cache of 32 MB. */
const TEN_CACHES = 640_000;
const DATABASES = ['Settee', 'PouchDB idb', 'PouchDB indexeddb', 'RxDB', 'Dexie', 'IndexedDB'];
const REPLICATORS = DATABASES.slice(0, 3);

async function filled(context, count) {
  const remote = await createDatabase(context);
  for (let start = 0; start < count; start += 2000) await remote.bulk(documents(start, 2000));
  return remote.url;
}

/** Each edit is pushed by itself, so the server holds packs, single records and tombstones, as a real one would. */
async function edited(context) {
  const [remote, db] = [
    await createDatabase(context),
    await open('editor', { storage: 'memory', collections: { items: { merge: { visits: counter() } } } }),
  ];
  const items = db.collection('items');
  const made = await items.createMany(documents(0, ITEMS).map((doc) => ({ ...doc, visits: 0 })));
  for (let edit = 0; edit < EDITS; edit++) {
    await db.push(remote.url);
    await Promise.all(
      made.map(({ _id }) =>
        items.update(_id, (draft) =>
          Object.assign(draft, { title: `Edit ${edit}`, visits: draft.visits + 1 }),
        ),
      ),
    );
  }
  await db.push(remote.url);
  await db.close();
  return remote.url;
}

const prefixed = (prefix, results) =>
  Object.fromEntries(Object.entries(results).map(([name, value]) => [prefix + name, value]));

function sized(prefix, count) {
  return async ({ run, restart }) => {
    const inserted = await run('insert', count);
    await restart();
    return prefixed(prefix, { ...inserted, ...(await run('reopen')) });
  };
}

/** `prepare` runs once, and gives `sample` its second argument. */
export const SUITES = {
  store: {
    contenders: DATABASES,
    async sample(page) {
      const { run } = page;
      return {
        ...(await sized('', SMALL)(page)),
        ...(await run('read')),
        ...(await run('views')),
        ...(await run('put', 'relaxed')),
        ...(await run('put', 'strict')),
      };
    },
  },
  visit: { contenders: ['Settee', 'PouchDB idb'], sample: firstVisit },
  large: { contenders: DATABASES, samples: 1, sample: sized('large ', LARGE) },
  cold: {
    contenders: ['Settee', 'Baseline'],
    samples: 3,
    async sample({ run, restart }) {
      await run('insert', TEN_CACHES);
      await restart();
      await run('reopen');
      return run('coldReads', TEN_CACHES);
    },
  },
  sync: {
    contenders: REPLICATORS,
    prepare: (context) => filled(context, SMALL),
    async sample({ run, context }, url) {
      const [target, empty] = [await createDatabase(context), await createDatabase(context)];
      const results = {
        ...(await run('pull', url)),
        ...(await run('push', target.url)),
        ...(await run('live', empty.url)),
      };
      if ((await target.ask('GET', '')).doc_count !== SMALL) throw new Error('Wrong result for the push');
      return results;
    },
  },
  items: { contenders: ['Settee'], sample: ({ run }) => run('items') },
  records: {
    contenders: REPLICATORS,
    samples: 1,
    prepare: edited,
    sample: ({ run }, url) => run('pullItems', url, ITEMS * EDITS),
  },
  trace: {
    contenders: ['Settee', 'Automerge', 'Yjs'],
    samples: 3,
    prepare: (context) => context.trace,
    sample: ({ run }, trace) => run('trace', trace),
  },
  ...HISTORY_SUITES,
  ...HANDLE_SUITES,
  ...NODE_SUITES,
  ...SEARCH_SUITES,
  ...ACTIVITY_SUITES,
  ...YJS_SUITES,
  ...ENCRYPTION_SUITES,
  ...LIVE_SUITES,
  ...END_TO_END_SUITES,
  strain: {
    contenders: ['Settee'],
    samples: 1,
    prepare: (context) => filled(context, LARGE),
    sample: ({ run }, url) => run('strain', url, LARGE),
  },
  files: { contenders: ['Settee'], samples: 1, sample: (page) => fileMemory(page, false) },
  liveFiles: { contenders: ['Settee'], samples: 1, sample: (page) => fileMemory(page, true) },
  million: { contenders: ['Settee'], samples: 1, sample: sized('million ', 1_000_000) },
};
