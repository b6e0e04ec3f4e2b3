import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { Profile, openTab, startSite } from '../support/browser.js';
import { eventually, seeded } from '../support/helpers.js';

/** Commits without end. Each commit moves a counter and an item together, and some are large enough to fold the log. */
async function writeForEver() {
  const { db } = window;
  for (;;) {
    const step = await db.transaction(async (tx) => {
      const counter = await tx.get('counter');
      const step = counter.step + 1;
      tx.put({ ...counter, step });
      for (let part = 0; part < (step % 7 === 0 ? 60 : 1); part++)
        tx.put({ _id: `${step}-${part}`, text: 'x'.repeat(2000) });
      await tx.collection('c').update('i', (draft) => (draft.step = step));
      return step;
    });
    void window.acknowledge(step);
    if (step % 40 === 0) void db.compact();
  }
}

test('the browser is killed 50 times in mid-write, and no acknowledged write is missing or half there', async (t) => {
  const [profile, site, random] = [await Profile.launch(t), await startSite(t), seeded(1)];
  let acknowledged = 0;
  for (let crashes = 0; crashes <= 50; crashes++) {
    const page = await openTab(profile, site);
    if (crashes === 0)
      await page.evaluate(() =>
        Promise.all([
          window.db.put({ _id: 'counter', step: 0 }),
          window.db.collection('c').create({ _id: 'i', step: 0 }),
        ]),
      );
    const [step, itemStep, count] = await page.evaluate(async () => {
      const { db } = window;
      return [
        (await db.get('counter')).step,
        (await db.collection('c').get('i')).step,
        (await db.info()).doc_count,
      ];
    });
    assert.ok(
      step >= acknowledged,
      `after ${crashes} crashes, step ${acknowledged} was acknowledged, and ${step} is stored`,
    );
    assert.deepEqual([itemStep, count], [step, 1 + step + 59 * Math.floor(step / 7)]);
    if (crashes === 50)
      return assert.deepEqual(await page.evaluate(() => window.db.check()), { ok: true, faults: [] });

    await page.exposeFunction('acknowledge', (step) => void (acknowledged = Math.max(acknowledged, step)));
    page.evaluate(writeForEver).catch(() => {});
    await eventually(() => acknowledged > step);
    await setTimeout(random.below(120));
    await profile.crash();
  }
});
