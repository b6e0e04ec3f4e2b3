// What conversion, `info` and the trash cost. These run in a page, as the other workloads do.
import { documents } from './data.js';
import { each, expect, timed } from './measure.js';

export async function fillAndConvert(contender, options, count) {
  const { db, items, convert } = await contender.openActivity();
  await db.bulkDocs(documents(0, count));
  const conversion = await timed(convert);
  const all = await items.all();
  expect(all.length, count, 'the conversion');
  for (const { _id } of all.slice(-200)) await items.remove(_id);
  await db.close();
  return { conversion };
}

export async function listActivity(contender) {
  const { items } = await contender.openActivity();
  const ids = (await items.all({ limit: 100 })).map(({ _id }) => _id);
  const info = await each(20, async () =>
    expect((await items.info(ids)).filter(Boolean).length, 100, 'info'),
  );
  const trash = await timed(async () =>
    expect((await items.all({ removed: true })).length, 200, 'the trash'),
  );
  return { info, trash };
}
