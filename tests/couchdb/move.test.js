// Moves through a server whose validator says who may write each scope.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, set, text } from 'settee';
import { consume } from 'settee/consumer';
import { publish } from 'settee/publish';
import { validator } from 'settee/validator';
import { createDatabase, createUser } from '../support/couch.js';
import { device, eventually, fields, seeded } from '../support/helpers.js';

const collections = { reports: { merge: { body: text(), visits: counter(), tags: set() } } };
const [north, south, away] = [{ scope: 'north' }, { scope: 'south' }, { scope: 'north', to: 'south' }];
const [NORTH, BOTH] = [['north'], ['north', 'south']];
const visit = (report) => void report.visits++;

/** A device for each list of the scopes that its user may write. All have the item `r` of the scope `north`. */
async function team(t, ...rights) {
  const remote = await createDatabase(t);
  const users = await Promise.all(
    rights.map((scopes) =>
      createUser(
        t,
        scopes.map((scope) => `scope:${scope}`),
      ),
    ),
  );
  await remote.allow(...users);
  await remote.put(validator());
  const join = async (url) => {
    const db = await device(t, { collections });
    const reports = db.collection('reports');
    const shown = async () =>
      (await reports.all({ scopes: '*' })).map(({ _scope, visits }) => [_scope, visits]);
    return { db, reports, url, shown, sync: (options) => db.syncOnce(url, options) };
  };
  const newcomer = async (options) => {
    const one = await join(remote.url);
    await one.db.pull(remote.url, options);
    return one;
  };
  const admin = await join(remote.url);
  await admin.reports.create({ _id: 'r', body: '', visits: 0, tags: [] }, north);
  await admin.sync();
  const members = await Promise.all(
    users.map((user) => join(Object.assign(new URL(remote.bareUrl), user).href)),
  );
  for (const { sync } of members) await sync();
  return { remote, admin, members, newcomer, seen: async (options) => (await newcomer(options)).shown() };
}

async function assertAtRest(...members) {
  for (const { db, url } of members)
    assert.deepEqual(
      [await db.refused(), await db.pending(url), await db.problems(), (await db.check()).faults],
      [[], 0, [], []],
    );
}

test('an offline edit follows the item with its file, and the original stays away', async (t) => {
  const { remote, members, newcomer, seen } = await team(t, BOTH, BOTH);
  const [mover, editor] = members;
  await mover.reports.move('r', away);
  assert.equal((await mover.sync()).refused, 0);
  await mover.reports.update('r', (report) => void (report.later = 'private'), south);
  await mover.sync();
  await editor.reports.update('r', visit, north);
  await editor.reports.putAttachment('r', 'f', new Blob(['file']), north);
  await editor.db.pull(editor.url);
  assert.deepEqual(await editor.shown(), [['south', 1]]);
  await editor.sync();
  await mover.sync();

  assert.deepEqual(
    [await mover.shown(), await seen(), await seen({ scopes: NORTH })],
    [[['south', 1]], [['south', 1]], []],
  );
  const { reports } = await newcomer({ scopes: ['south'] });
  assert.equal(await (await reports.getAttachment('r', 'f', south)).text(), 'file');
  const old = (await remote.documents()).filter(({ _id }) => _id.startsWith('~north'));
  assert.doesNotMatch(JSON.stringify(old), /private/);
  await assertAtRest(mover, editor);
});

test('the edit of a device that syncs only the old scope is carried by one that syncs both', async (t) => {
  const { members, seen } = await team(t, BOTH, NORTH);
  const [mover, editor] = members;
  const form = await editor.reports.get('r', north);
  await mover.reports.move('r', away);
  await mover.sync();
  await editor.reports.update('r', visit, north);
  await editor.sync({ scopes: NORTH });
  assert.equal((await editor.reports.save({ ...form, note: 'late' })).note, 'late');
  await editor.sync({ scopes: NORTH });
  assert.deepEqual(await editor.shown(), []);
  await mover.sync();
  assert.deepEqual(await seen({ scopes: ['south'] }), [['south', 1]]);
  assert.equal((await mover.reports.get('r', south)).note, 'late');
  await assertAtRest(mover, editor);
});

for (const discards of [false, true])
  test(`an editor who may not write the new scope loses nothing${discards ? ', even by discarding' : ''}`, async (t) => {
    const { members, seen } = await team(t, BOTH, NORTH);
    const [mover, editor] = members;
    await mover.reports.move('r', away);
    await mover.sync();
    await editor.reports.update('r', visit, north);
    await editor.sync();
    const [entry, ...others] = await editor.db.refused();
    assert.deepEqual([entry.scope, entry.error, entry.changes.length, others], ['south', 'forbidden', 1, []]);
    assert.equal((await editor.reports.get('r', south))._refused, true);
    if (discards) await entry.discard();
    assert.deepEqual(await editor.shown(), [['south', 1]]);

    await mover.sync();
    await editor.sync();
    assert.deepEqual(
      [await editor.shown(), await seen({ scopes: ['south'] })],
      [[['south', 1]], [['south', 1]]],
    );
    await assertAtRest(mover, editor);
    assert.deepEqual((await editor.db.forget({ scopes: BOTH })).kept, []);
  });

test('an editor who may write only the new scope gets the edit through', async (t) => {
  const { members, seen } = await team(t, BOTH, ['south']);
  const [mover, editor] = members;
  await mover.reports.move('r', away);
  await mover.sync();
  await editor.reports.update('r', visit, north);
  await editor.sync();
  assert.deepEqual(await seen(), [['south', 1]]);
  await assertAtRest(editor);
});

for (const waiting of [false, true])
  test(`a refused move hides the item from nobody, and discarding it brings it back with${waiting ? 'out' : ''} later edits`, async (t) => {
    const { members, newcomer, seen } = await team(t, NORTH, NORTH);
    const [mover, editor] = members;
    await mover.reports.putAttachment('r', 'f', new Blob(['file']), north);
    await mover.reports.update('r', visit, north);
    await mover.reports.move('r', away);
    await mover.reports.update('r', (report) => void (report.visits += 10), south);
    await editor.reports.update('r', (report) => void (report.visits += 100), north);
    await editor.sync();
    await mover.sync();
    assert.deepEqual([await mover.shown(), await seen()], [[['south', 111]], [['north', 100]]]);
    const [entry, ...others] = await mover.db.refused();
    assert.deepEqual([entry.scope, others, await mover.db.pending(mover.url)], ['south', [], 0]);
    assert.match(entry.message, /the move from “north” to “south”/);

    await entry.discard({ waiting });
    await mover.sync();
    const expected = [['north', waiting ? 101 : 111]];
    assert.deepEqual([await mover.shown(), await seen()], [expected, expected]);
    assert.equal(await (await (await newcomer()).reports.getAttachment('r', 'f', north)).text(), 'file');
    await assertAtRest(mover);
  });

test('a refused move goes through under a login that may make it', async (t) => {
  const { remote, members, seen } = await team(t, NORTH);
  const [mover] = members;
  await mover.reports.move('r', away);
  await mover.sync();
  await mover.db.syncOnce(remote.url);
  assert.deepEqual(await seen(), [['south', 0]]);
  await assertAtRest(mover);
});

test('a move of which the new scope takes only a part is undone by moving back', async (t) => {
  const { remote, members, seen } = await team(t, BOTH);
  const [mover] = members;
  await remote.validate(`function (doc) {
    if (/^~south/.test(doc._id) && /secret/.test(JSON.stringify(doc))) throw { forbidden: 'Not here.' };
  }`);
  await mover.reports.update('r', (report) => void (report.secret = 1), north);
  await mover.sync();
  await mover.reports.move('r', away);
  await mover.sync();
  assert.deepEqual(await seen({ scopes: NORTH }), [['north', 0]]);
  await (await mover.db.refused())[0].discard();
  await mover.sync();
  assert.deepEqual([await mover.shown(), await seen()], [[['north', 0]], [['north', 0]]]);
  await assertAtRest(mover);
});

test('a move out of a scope that the user may not write is a copy', async (t) => {
  const { members, seen } = await team(t, ['south']);
  const [mover] = members;
  await mover.reports.move('r', away);
  await mover.sync();
  const [entry] = await mover.db.refused();
  assert.equal(entry.scope, 'north');
  await entry.discard();
  const both = [
    ['north', 0],
    ['south', 0],
  ];
  assert.deepEqual([await mover.shown(), await seen()], [both, both]);
  await assertAtRest(mover);
});

test('an item that was refused in one scope can be moved to another', async (t) => {
  const { remote, members } = await team(t, ['south']);
  const [mover] = members;
  await mover.reports.create({ _id: 'new' }, north);
  assert.equal((await mover.sync()).refused, 1);
  await mover.reports.move('new', away);
  assert.equal((await mover.sync()).refused, 0);
  assert.ok((await remote.ids()).some((id) => id.startsWith('~south:reports:new')));
  await assertAtRest(mover);
});

test('a forwarded edit that both scopes refuse is discarded once', async (t) => {
  const { remote, members } = await team(t, BOTH, BOTH);
  const [mover, editor] = members;
  await remote.validate(
    `function (doc) { if (/"inc"/.test(JSON.stringify(doc))) throw { forbidden: 'No.' }; }`,
  );
  await mover.reports.move('r', away);
  await mover.sync();
  await editor.reports.update('r', visit, north);
  await editor.sync();
  await (await editor.db.refused()).find(({ scope }) => scope === 'south').discard();
  await editor.sync();
  assert.deepEqual(await editor.shown(), [['south', 0]]);
  await assertAtRest(editor);
});

test('the old scope hears nothing until a sync carries the new one, and a filter passes both', async (t) => {
  const { members, seen } = await team(t, BOTH);
  const [mover] = members;
  await mover.reports.move('r', away);
  await mover.sync({ scopes: NORTH });
  assert.deepEqual(await seen(), [['north', 0]]);
  assert.equal((await mover.db.forget({ scopes: BOTH })).kept.length, 2);
  const sync = mover.db.sync(mover.url, { push: { filter: (report) => report.visits === 0 } });
  await eventually(async () => (await seen({ scopes: NORTH })).length === 0);
  await sync.stop();
  assert.deepEqual(await seen(), [['south', 0]]);
});

test('an item moves between scopes that have a database each', async (t) => {
  const [{ members, seen }, other] = [await team(t, NORTH), await createDatabase(t)];
  const [mover] = members;
  await mover.reports.move('r', away);
  await mover.sync({ scopes: NORTH });
  assert.deepEqual(await seen(), [['north', 0]]);
  await mover.db.syncOnce(other.url, { scopes: ['south'] });
  await mover.sync({ scopes: NORTH });
  const reader = await device(t);
  await reader.pull(other.url);
  assert.deepEqual([await seen(), await reader.scopes()], [[], ['south']]);
});

test('two moves in a row need only the first scope and the last', async (t) => {
  const { members, seen } = await team(t, ['north', 'east'], NORTH);
  const [mover, editor] = members;
  await mover.reports.move('r', away);
  await mover.reports.move('r', { scope: 'south', to: 'east' });
  await mover.sync();
  await editor.reports.update('r', visit, north);
  await editor.sync({ scopes: NORTH });
  await mover.sync();
  assert.deepEqual(await seen({ scopes: ['east', 'south'] }), [['east', 1]]);
  await assertAtRest(mover);
});

test('files that a lazy sync left on the server move too', async (t) => {
  const { admin, members, newcomer } = await team(t, BOTH, NORTH);
  const [[mover, editor], lazy] = [members, { attachments: 'lazy' }];
  await admin.reports.putAttachment('r', 'f', new Blob(['first']), north);
  await admin.sync();
  await mover.sync(lazy);
  await mover.reports.move('r', away);
  await mover.sync(lazy);
  await editor.reports.putAttachment('r', 'g', new Blob(['second']), north);
  await editor.sync({ scopes: NORTH });
  await mover.sync(lazy);
  assert.equal(await (await mover.reports.getAttachment('r', 'g', south)).text(), 'second');
  await mover.sync(lazy);
  const { reports } = await newcomer({ scopes: ['south'] });
  const read = async (name) => (await reports.getAttachment('r', name, south)).text();
  assert.deepEqual([await read('f'), await read('g')], ['first', 'second']);
  await assertAtRest(mover);
});

test('an erase destroys the copies that the item has left, but that of a copy leaves the item', async (t) => {
  const { remote, admin, seen } = await team(t);
  await admin.reports.move('r', away);
  await admin.sync();
  await admin.reports.move('r', { scope: 'south', to: 'east' });
  await admin.sync();
  await admin.reports.erase('r', north);
  await admin.sync();
  assert.deepEqual(await seen(), [['east', 0]]);
  await admin.reports.erase('r', { scope: 'east' });
  await admin.sync();
  assert.deepEqual(
    (await remote.documents()).map(({ erase }) => erase),
    [true, true, true],
  );
});

test('a move to an id that turns out to be erased is taken back', async (t) => {
  const { admin, members, seen } = await team(t, BOTH);
  const [mover] = members;
  await admin.reports.create({ _id: 'r' }, south);
  await admin.reports.erase('r', south);
  await admin.sync();
  await mover.reports.move('r', away);
  await mover.reports.update('r', visit, south);
  await mover.sync();
  assert.deepEqual([await mover.shown(), await seen()], [[['north', 1]], [['north', 1]]]);
  await assertAtRest(mover);
});

test('a consumer and a publisher see the item leave one scope and enter another', async (t) => {
  const [{ remote, admin }, cache, latest] = [await team(t), await createDatabase(t), {}];
  const handle = ({ scope, deleted }) => void (latest[scope] = !deleted);
  const followers = [
    consume(remote.url, 'moves', handle, { collection: 'reports' }),
    publish(remote.url, cache.url),
  ];
  const settle = () => Promise.all(followers.map((follower) => follower.settled()));
  try {
    await settle();
    await admin.reports.move('r', away);
    await admin.sync();
    await settle();
  } finally {
    for (const follower of followers) await follower.stop();
  }
  assert.deepEqual(latest, { north: false, south: true });
  assert.deepEqual(
    (await cache.ids()).map((id) => id.includes('south')),
    [true],
  );
});

const SEEDS = Number(process.env.SETTEE_SEEDS ?? 4);
for (let seed = 1; seed <= SEEDS; seed++)
  test(`concurrent moves and edits end in one place with every edit, seed ${seed}`, async (t) => {
    const [scopes, dice] = [['north', 'south', 'east', 'west'], seeded(seed)];
    const { remote, members, newcomer } = await team(t, scopes, scopes, scopes);
    const [tags, files] = [[], []];
    for (let step = 0; step < 70; step++) {
      const { db, reports, url, sync } = dice.pick(members);
      const shown = await reports.all({ scopes: '*' });
      const [scope, roll] = [shown.length > 0 && dice.pick(shown)._scope, dice.below(20)];
      if (!scope || roll < 3) await sync();
      else if (roll < 5) await db.push(url, dice.chance(0.4) ? { scopes: [dice.pick(scopes)] } : {});
      else if (roll < 7) await db.pull(url, dice.chance(0.4) ? { scopes: [dice.pick(scopes)] } : {});
      else if (roll < 8) await db.compact({ trimBefore: dice.chance(0.5) ? Date.now() + 1 : 0 });
      else if (roll < 13)
        // A device that has only some of the scopes may take the item's own copy for another item.
        await reports
          .move('r', { scope, to: dice.pick(scopes) })
          .catch((error) => assert.equal(error.name, 'conflict'));
      else if (roll < 14)
        await reports.putAttachment('r', files[files.push(`f${step}`) - 1], new Blob([`f${step}`]), {
          scope,
        });
      else {
        const edit = (report) => {
          report.visits++;
          report.tags.push(step);
          report.last = step;
        };
        await reports.update('r', edit, { scope });
        tags.push(step);
      }
    }
    const writes = async () => parseInt((await remote.ask('GET', '')).update_seq);
    for (let round = 0, before; before !== (await writes()); round++) {
      assert.ok(round < 6, 'the exchange of records never came to rest');
      before = await writes();
      for (const { sync } of members) await sync();
    }

    const [report, ...others] = await members[0].reports.all({ scopes: '*' });
    assert.deepEqual([others, report.visits, report.tags.toSorted((a, b) => a - b)], [[], tags.length, tags]);
    for (const { reports } of [...members, await newcomer()])
      assert.deepEqual(await reports.all({ scopes: '*' }), [report]);
    for (const scope of scopes) {
      const { reports } = await newcomer({ scopes: [scope] });
      assert.deepEqual(
        fields(await reports.get('r', { scope })),
        fields(scope === report._scope ? report : undefined),
      );
      for (const name of scope === report._scope ? files : [])
        assert.equal(await (await reports.getAttachment('r', name, { scope })).text(), name);
    }
    await assertAtRest(...members);
  });

for (let seed = 1; seed <= SEEDS; seed++)
  test(`among refusals and discards, a server never loses the item or an edit, seed ${seed}`, async (t) => {
    const [scopes, dice] = [['north', 'south', 'east'], seeded(seed)];
    const { admin, members, newcomer } = await team(t, scopes, BOTH, ['north', 'east']);
    const tagsOf = async ({ reports }) => (await reports.all({ scopes: '*' })).flatMap(({ tags }) => tags);
    const taken = new Set();
    const discardAll = async (db) => {
      for (const entry of await db.refused()) await entry.discard();
    };
    for (let step = 0; step < 60; step++) {
      const { db, reports, sync } = dice.pick(members);
      const [{ _scope: scope }, roll] = [dice.pick(await reports.all({ scopes: '*' })), dice.below(12)];
      if (roll < 4) {
        await sync();
        const reader = await newcomer();
        const tags = await tagsOf(reader);
        assert.ok((await reader.shown()).length > 0);
        assert.deepEqual(
          [...taken].filter((tag) => !tags.includes(tag)),
          [],
        );
        tags.forEach((tag) => taken.add(tag));
      } else if (roll < 5) await discardAll(db);
      else if (roll < 6) await db.forget({ scopes }).then(() => sync({ scopes }));
      else if (roll < 9)
        await reports
          .move('r', { scope, to: dice.pick(scopes) })
          .catch((error) => assert.equal(error.name, 'conflict'));
      else await reports.update('r', (report) => void report.tags.push(step), { scope });
    }
    // Each discard takes back one move, and may let an earlier one be refused in its turn.
    for (let round = 0, quietRounds = 0; quietRounds < 2; round++) {
      assert.ok(round < 12, 'the refusals never came to an end');
      quietRounds++;
      for (const { db, sync } of [...members, admin]) {
        const { pushed, refused } = await sync();
        if (pushed + refused + (await db.refused()).length > 0) quietRounds = 0;
        await discardAll(db);
      }
    }
    const reader = await newcomer();
    const [expected, tags] = [await reader.reports.all({ scopes: '*' }), await tagsOf(reader)];
    assert.deepEqual(
      [...taken].filter((tag) => !tags.includes(tag)),
      [],
    );
    for (const { reports } of members) assert.deepEqual(await reports.all({ scopes: '*' }), expected);
    await assertAtRest(...members);
  });
