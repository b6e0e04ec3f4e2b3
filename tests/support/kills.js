// Kills processes in the middle of their writes to one SQLite file.
import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { open } from 'settee';
import { sqlite } from 'settee/sqlite';
import { eventually, seeded } from './helpers.js';
import { openInProcess, temporaryFile } from './sqlite.js';

/** Each step is one commit of an item, a count and some documents. Some are large, and so flush the log. */
async function writeForEver({ db, tell }, name) {
  const { randomBytes } = process.getBuiltinModule('node:crypto');
  for (let step = 0; ; step++) {
    const id = `${name}-${step}`;
    await db.transaction(async (transaction) => {
      const total = await transaction.get('total').catch(() => ({ _id: 'total', steps: 0 }));
      await transaction.put({ ...total, steps: total.steps + 1 });
      await transaction.put({ _id: id, text: randomBytes(step % 7 === 3 ? 100_000 : 20).toString('hex') });
      await transaction.collection('steps').create({ _id: id });
    });
    await tell(id);
    if (step % 7 === 5) await db.purge(`${name}-${step - 2}`);
    if (step === 8 && name % 5 === 0) await db.compact();
  }
}

/** Two write at a time, so that a kill also meets a process that is waiting, or that has to recover the file. */
export async function killWriters(t, kills, seed = Number(process.env.SETTEE_SEED ?? 1)) {
  const [file, chance, acknowledged] = [temporaryFile(), seeded(seed), []];
  const killOne = async (name) => {
    const [steps, pause] = [1 + chance.below(10), chance.below(8)];
    const writer = await openInProcess(t, file);
    let fault;
    writer.run(writeForEver, name).catch((error) => (fault = error));
    await eventually(() => fault ?? writer.told.length >= steps);
    await setTimeout(pause);
    assert.ifError(fault);
    await writer.kill();
    acknowledged.push(...writer.told);
  };
  for (let killed = 0; killed < kills; killed += 2) {
    await Promise.all([killOne(killed), killOne(killed + 1)]);
    const db = await open('office', { storage: sqlite(file) });
    const stored = new Set((await db.collection('steps').all()).map(({ _id }) => _id));
    const lost = acknowledged.filter((id) => !stored.has(id));
    assert.deepEqual([lost, (await db.get('total')).steps], [[], stored.size], `seed ${seed}`);
    if (killed % 20 === 0 || killed + 2 >= kills)
      assert.deepEqual(await db.check(), { ok: true, faults: [] });
    await db.close();
  }
  t.diagnostic(`${acknowledged.length} acknowledged commits outlasted ${kills} kills`);
}
