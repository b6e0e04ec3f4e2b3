// First pulls, with end-to-end encryption or without.
import { expect, timed } from './measure.js';

export async function firstPulls(contender, { isEncrypted }, rawKey, pulls) {
  const results = {};
  for (const { name, count, encrypted, plain } of pulls) {
    const db = await contender.openWith(name, isEncrypted && rawKey);
    results[name] = await timed(() => db.pull(isEncrypted ? encrypted : plain));
    expect((await db.collection('items').all()).length, count, 'the items');
    expect((await db.problems()).length, 0, 'the problems');
    await db.close();
  }
  return results;
}
