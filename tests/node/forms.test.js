// Drafts, with no framework.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, rows, set, text, value } from 'settee';
import { createDraft } from 'settee/forms';
import { z } from 'zod';
import { devices, eventually, fields, seeded, seeds } from '../support/helpers.js';

const merge = { body: text(), visits: counter(), tags: set(), parts: rows('sku'), claim: value() };
const REPORT = {
  title: 'Roof',
  body: 'It leaks',
  visits: 1,
  site: { name: 'Barn', floor: 1 },
  tags: ['old'],
  claim: { amount: 20, approved: false },
  parts: [
    { sku: 'a', count: 1 },
    { sku: 'b', count: 2 },
  ],
};

async function loaded(draft) {
  const stop = draft.subscribe(() => {});
  await eventually(() => !draft.getSnapshot().loading);
  return stop;
}

/** A draft on one device. `elsewhere` edits the item on another, and waits until the draft has heard. */
async function setUp(t, options, definition = { merge }, report = REPORT) {
  const [db, other] = await devices(t, 2, { collections: { reports: definition } });
  const [reports, there] = [db.collection('reports'), other.collection('reports')];
  await reports.create(report, { id: 'r' });
  await db.syncOnce(other);
  const draft = createDraft(reports, 'r', options);
  const [stop, state] = [await loaded(draft), draft.getSnapshot];
  const sync = async () => {
    await db.syncOnce(other);
    const version = String((await reports.get('r'))?._version);
    await eventually(() => String(state().item?._version) === version);
  };
  const elsewhere = (change) => there.update('r', change).then(sync);
  const stored = async () => fields(await reports.get('r'));
  return { db, reports, there, draft, state, stop, sync, elsewhere, stored };
}

test('a remote change shows in every field that the user has not changed', async (t) => {
  const { draft, state, elsewhere, stored, reports } = await setUp(t);
  draft.set('title', 'North roof');
  draft.set(['site', 'floor'], 2);
  draft.set(['parts', 1, 'count'], 5);
  draft.update(({ parts }) => parts.push({ sku: 'mine' }));
  await elsewhere((report) => {
    report.site.name = 'Shed';
    report.body = 'It drips';
    report.parts.reverse().unshift({ sku: 'theirs' });
    report.parts[1].note = 'Bent';
  });
  const parts = [{ sku: 'theirs' }, { sku: 'b', count: 5, note: 'Bent' }, REPORT.parts[0], { sku: 'mine' }];
  const expected = {
    ...REPORT,
    title: 'North roof',
    body: 'It drips',
    site: { name: 'Shed', floor: 2 },
    parts,
  };
  assert.deepEqual([state().value, state().conflicts], [expected, []]);
  assert.deepEqual(state().changed, [
    ['title'],
    ['site', 'floor'],
    ['parts', 'b', 'count'],
    ['parts', 'mine'],
  ]);
  assert.equal((await stored()).title, 'Roof');

  // An edit of what has just been shown follows it, and is no conflict.
  draft.set(['site', 'name'], 'Old shed');
  await Promise.all([draft.save(), draft.save()]);
  expected.site.name = 'Old shed';
  assert.deepEqual([await stored(), state().value, state().dirty], [expected, expected, false]);
  assert.deepEqual([await reports.conflicts('r'), (await reports.history('r')).length], [[], 3]);
});

test("the user's moves and new rows lie over someone else's order, and are saved as they show", async (t) => {
  const list = (skus) => [...skus].map((sku) => ({ sku }));
  const { draft, state, elsewhere, stored } = await setUp(
    t,
    {},
    { merge },
    { title: '', parts: list('abcde') },
  );
  draft.update((report) => Object.assign(report, { title: 'Mine', parts: list('eabXcd') }));
  await elsewhere((report) => Object.assign(report, { title: 'Theirs', parts: list('bcdaeY') }));
  assert.deepEqual(state().value.parts, list('ebXcdaY'));
  draft.set('parts', list('eYZbXda'));
  await draft.save();
  assert.deepEqual([(await stored()).parts, state().dirty], [list('eYZbXda'), false]);
});

test('fields that both have changed merge by their rules, and nothing is overwritten unseen', async (t) => {
  const { draft, state, elsewhere, stored, reports } = await setUp(t);
  const mine = { title: 'Mine', body: 'It leaks badly', visits: 2, tags: ['old', 'mine'] };
  draft.update((report) => Object.assign(report, mine));
  draft.set(['claim', 'amount'], 200);
  await elsewhere((report) => {
    Object.assign(report, { title: 'Theirs', body: 'Now It leaks', visits: 4, tags: [], site: null });
    report.claim.approved = true;
  });
  assert.deepEqual(state().value, {
    ...REPORT,
    ...mine,
    site: null,
    claim: { amount: 200, approved: false },
  });
  assert.deepEqual(
    state().conflicts.find(({ path }) => path[0] === 'title'),
    { path: ['title'], stored: 'Theirs' },
  );
  draft.set('site', 'Seen');
  await draft.save();
  const { title, body, visits, tags, site, claim } = await stored();
  assert.deepEqual([body, visits, tags, site], ['Now It leaks badly', 5, ['mine'], 'Seen']);
  assert.ok(!(claim.amount === 200 && claim.approved));
  const conflicts = await reports.conflicts('r');
  assert.deepEqual(conflicts.map(({ path }) => path[0]).sort(), ['claim', 'title']);
  assert.deepEqual([title, conflicts.find(({ path }) => path[0] === 'title').value].sort(), [
    'Mine',
    'Theirs',
  ]);
  assert.deepEqual([state().value, state().conflicts], [await stored(), []]);
});

test('what is typed during a save goes on from it, and nothing is doubled or taken back', async (t) => {
  const { draft, state, elsewhere, stored } = await setUp(t);
  draft.update((report) => Object.assign(report, { body: 'It leaks a', visits: 2, title: 'Typo' }));
  await elsewhere((report) => Object.assign(report, { body: 'Now It leaks', visits: 11 }));
  const saving = draft.save();
  assert.ok(await new Promise((resolve) => draft.subscribe(({ saving }) => saving && resolve(true))));
  draft.update((report) => Object.assign(report, { body: 'It leaks a lot', visits: 3, title: 'Roof' }));
  await saving;
  assert.deepEqual(
    [state().value.body, state().value.title, state().dirty],
    ['It leaks a lot', 'Roof', true],
  );
  await draft.save();
  assert.deepEqual(await stored(), { ...REPORT, body: 'Now It leaks a lot', visits: 13 });
});

test('a field that is reverted, or typed back to what it was, shows the remote value', async (t) => {
  const { draft, state, elsewhere } = await setUp(t);
  draft.update((report) => Object.assign(report, { title: 'Mine', body: 'Mine', visits: 7 }));
  draft.set(['parts', 'a', 'count'], 9);
  await elsewhere((report) => Object.assign(report, { title: 'Theirs', body: 'Theirs' }));
  draft.set('title', 'Roof');
  draft.revert('body');
  draft.revert(['parts', 0]);
  assert.deepEqual(state().value, { ...REPORT, title: 'Theirs', body: 'Theirs', visits: 7 });
  draft.revert(new Event('click'));
  assert.deepEqual([state().dirty, state().value.visits], [false, 1]);
});

test('an edit keeps a row or an item that was removed elsewhere, and follows a move', async (t) => {
  const { draft, state, elsewhere, stored, reports, there, sync } = await setUp(t);
  draft.set(['parts', 'b', 'count'], 3);
  await elsewhere((report) => void report.parts.pop());
  draft.set(['parts', 'b', 'note'], 'Needed');
  await draft.save();
  assert.deepEqual((await stored()).parts, [REPORT.parts[0], { sku: 'b', count: 3, note: 'Needed' }]);

  await sync()
    .then(() => there.remove('r'))
    .then(sync);
  assert.deepEqual([state().removed, state().value.title], [true, 'Roof']);
  draft.set('title', 'Back');
  await draft.save();
  assert.deepEqual([state().removed, (await stored()).title], [false, 'Back']);

  draft.set('visits', 2);
  await reports.move('r', { to: 'south' });
  await eventually(() => state().item?._scope === 'south');
  await draft.save();
  assert.equal((await reports.get('r', { scope: 'south' })).visits, 2);
  await reports.erase('r', { scope: 'south' });
  draft.set('visits', 3);
  await assert.rejects(draft.save(), { name: 'erased' });
  assert.equal(state().value.visits, 3);
});

test('autosave gathers keystrokes, and saves when the form or the database closes', async (t) => {
  const { draft, state, stored, reports, db } = await setUp(t, { autosave: true, meta: { by: 'al' } });
  for (const title of ['R', 'Ri', 'Ridge']) draft.set('title', title);
  await eventually(() => !state().dirty);
  assert.deepEqual([(await reports.history('r')).length, (await reports.info('r')).meta], [2, { by: 'al' }]);

  const slow = createDraft(reports, 'r', { autosave: 3_600_000 });
  const stop = await loaded(slow);
  slow.set('visits', 2);
  stop();
  await eventually(async () => (await stored()).visits === 2);
  await loaded(slow);
  slow.set('visits', 3);
  await db.close();
  assert.deepEqual([slow.getSnapshot().dirty, slow.getSnapshot().error], [false, undefined]);
  slow.set('visits', 4);
  await assert.rejects(slow.save(), { name: 'database_closed' });
});

test('a schema judges the fields of a save together, and a refusal keeps the edits', async (t) => {
  const schema = z.object({ from: z.number(), to: z.number() }).refine(({ from, to }) => from < to);
  const { draft, state, elsewhere, stored } = await setUp(t, {}, { schema }, { from: 1, to: 3 });
  draft.set('from', 5);
  await assert.rejects(draft.save(), { name: 'doc_validation' });
  assert.deepEqual([state().value.from, state().error.issues.length], [5, 1]);
  await elsewhere((range) => void (range.from = 2));
  draft.set('to', 6);
  await draft.save();
  assert.deepEqual([(await stored()).to, state().error], [6, undefined]);
});

test('`initial` makes the item at the first save, unless someone else has', async (t) => {
  const { reports } = await setUp(t);
  const [initial, [first, second, none]] = [{ title: '', visits: 0 }, ['new', 'new', 'none']];
  const drafts = [first, second].map((id) => createDraft(reports, id, { initial }));
  await Promise.all(drafts.map(loaded));
  assert.deepEqual([drafts[0].getSnapshot().value, await reports.get('new')], [initial, undefined]);
  drafts[0].set('title', 'One');
  drafts[1].set('site', 'Two');
  await Promise.all(drafts.map((draft) => draft.save()));
  assert.deepEqual(fields(await reports.get('new')), { title: 'One', site: 'Two', visits: 0 });

  const absent = createDraft(reports, none);
  assert.throws(() => absent.set('title', ''), /has not loaded/);
  await loaded(absent);
  assert.deepEqual([absent.getSnapshot().value, absent.getSnapshot().removed], [undefined, false]);
  assert.throws(() => absent.set('title', ''), { name: 'not_found' });
});

test('edits are saved even if the version that they began in has been trimmed', async (t) => {
  const { draft, elsewhere, stored, db } = await setUp(t);
  draft.set('title', 'Mine');
  await elsewhere((report) => Object.assign(report, { title: 'Theirs', site: 'Shed' }));
  await db.compact({ trimBefore: Date.now() + 1000 });
  await draft.save();
  assert.deepEqual(await stored(), { ...REPORT, title: 'Mine', site: 'Shed' });
});

test('bad input is refused by name, and changes nothing', async (t) => {
  const { draft, state, reports, db } = await setUp(t);
  const before = state();
  for (const [pattern, call] of [
    [/takes a collection/, () => createDraft(db, 'r')],
    [/Did you mean `autosave`/, () => createDraft(reports, 'r', { autoSave: true })],
    [/`autosave` must be/, () => createDraft(reports, 'r', { autosave: -1 })],
    [/A field is/, () => draft.set([], 1)],
    [/reserved/, () => draft.set('_id', 'other')],
    [/visits/, () => draft.set('visits', NaN)],
    [/no element `z`/, () => draft.set(['parts', 'z', 'count'], 1)],
    [/cannot go on/, () => draft.set(['title', 'x'], 1)],
    [/cannot be async/, () => draft.update(async () => {})],
    [/in place/, () => draft.update((report) => ({ ...report, title: 'Copy' }))],
  ])
    assert.throws(call, (error) => error.status === 400 && pattern.test(error.message), String(pattern));
  draft.set('title', 'Roof');
  assert.equal(state(), before);
});

for (const seed of seeds(4))
  test(`every step, word and row counts once, whenever saves and syncs fall (SEED=${seed})`, async (t) => {
    const { db, draft, state, there, sync, stored } = await setUp(t);
    const [random, running, words, skus] = [seeded(seed), [], ['It', 'leaks'], ['a', 'b']];
    let visits = 1;
    const change = (name) => (report) => {
      const kind = random.below(3);
      if (kind === 0) [report.visits, visits] = [report.visits + 1, visits + 1];
      if (kind === 1) report.body += ` ${words[words.push(name) - 1]}`;
      if (kind === 2) report.parts.splice(random.below(3), 0, { sku: skus[skus.push(name) - 1] });
    };
    for (let step = 0; step < 80; step++) {
      const kind = random.below(10);
      if (kind < 4) draft.update(change(`mine${step}`));
      else if (kind < 6) running.push(draft.save());
      else if (kind < 8) await there.update('r', change(`theirs${step}`));
      else if (kind < 9) await Promise.all(running).then(sync);
      else await db.info();
    }
    await Promise.all(running).then(sync);
    const { parts } = state().value;
    await draft.save();
    assert.deepEqual((await stored()).parts, parts);
    const report = await stored();
    assert.deepEqual(state().value, report);
    assert.equal(report.visits, visits);
    assert.deepEqual(report.body.split(/ +/).sort(), words.sort());
    assert.deepEqual(report.parts.map(({ sku }) => sku).sort(), skus.sort());
  });
