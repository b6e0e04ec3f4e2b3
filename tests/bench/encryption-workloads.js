// What encryption on the device costs where nothing is cached. These run in a page, as the other workloads do.
import { amountOf, documents, idOf } from './data.js';
import { expect, timed } from './measure.js';

const ROUNDS = 5;

/** Each is the median of some rounds, on a new connection each time. */
export async function coldQueries(contender, options, count) {
  const cold = async (work) => {
    const times = [];
    for (let round = 0; round < ROUNDS; round++) {
      const { db } = await contender.create('bench', options);
      times.push(await timed(() => work(db)));
      await db.close();
    }
    return times.sort((left, right) => left - right)[ROUNDS >> 1];
  };
  const indexes = Array.from({ length: 50 }, (_, run) => (run * 7919) % count);
  const get = async (db, index) => expect((await db.get(idOf(index))).amount, amountOf(index), 'a get');
  const range = { reduce: false, limit: 50, include_docs: true };
  return {
    parallelGets: await cold((db) => Promise.all(indexes.map((index) => get(db, index)))),
    coldRange: await cold(async (db) =>
      expect((await db.query('amounts', range)).rows.length, 50, 'a range'),
    ),
    coldFind: await cold(async (db) =>
      expect((await db.find({ selector: { absent: 1 } })).docs.length, 0, 'a find'),
    ),
  };
}

export async function changeKeys(contender, options, count) {
  const plain = await contender.create('keys', {});
  await plain.bulk(documents(0, count));
  await plain.close();
  let db;
  const inPlace = await timed(async () => ({ db } = await contender.create('keys', options)));
  const rekey = await timed(() => db.rekey(contender.encrypted({ passphrase: 'a' })));
  await db.close();
  const encryption = contender.encrypted({ passphrase: 'a' });
  const unlock = await timed(async () => (db = await contender.open('keys', { encryption })));
  expect((await db.info()).doc_count, count, 'the count');
  return { inPlace, rekey, unlock };
}
