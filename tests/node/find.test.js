// Mango: the planner, paging, and that no index changes a result.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { device } from '../support/helpers.js';
import { forEachSeed } from '../support/queries.js';

const INDEXES = {
  n: ['n'],
  s: ['s', 'n'],
  any: { fields: ['any', '_id'] },
  x: ['o.x', 's', 'n'],
  list: ['list'],
};
const ids = ({ docs }) => docs.map((doc) => doc._id);

/** Leans towards what the indexes can serve. */
function randomRequest(random) {
  const field = () => random.pick(['n', 's', 'any', 'o.x', 'list', '_id']);
  const narrowing = (name) => {
    const operand = () => random.operand(name);
    const prefix = () =>
      (name === '_id' ? random.id() : random.word()).slice(0, random.below(3)).toWellFormed();
    const ranges = { $gt: operand, $gte: operand, $lt: operand, $lte: operand, $beginsWith: prefix };
    return [
      name,
      random.pick([
        () => ({ $eq: operand() }),
        () => ({ $in: random.several(5, operand) }),
        () => ({ $exists: true, ...random.some(0.3, ranges) }),
      ])(),
    ];
  };
  const direction = random.pick(['asc', 'desc']);
  const sorted = random.pick([[], [], ['n'], ['s', 'n'], ['o.x', 's', 'n'], [field()], [field(), field()]]);
  return {
    selector: {
      ...(random.chance(0.3) && random.selector()),
      ...Object.fromEntries(random.several(2, field).map(narrowing)),
    },
    sort: sorted.map((name) => ({ [name]: random.chance(0.9) ? direction : 'asc' })),
  };
}

async function allPages(source, request, limit) {
  const found = [];
  for (let bookmark; ;) {
    const page = await source.find({ ...request, limit, bookmark });
    if (page.docs.length === 0) return found;
    found.push(...ids(page));
    ({ bookmark } = page);
  }
}

test('no index, limit or bookmark changes a result, over documents or items', (t) =>
  forEachSeed(3, async (random) => {
    const plain = await device(t, { conflicts: 'keep' });
    const indexed = await device(t, {
      indexes: INDEXES,
      conflicts: 'keep',
      collections: { things: { indexes: INDEXES } },
    });
    const things = indexed.collection('things');
    const used = new Set();
    for (const [round, edits] of [150, 30].entries()) {
      await random.edit(plain, edits, 150);
      await indexed.pull(plain);
      const documents = (await plain.find({ selector: {} })).docs;
      const scope = `round${round}`;
      await things.createMany(
        documents.map((doc) => ({ ...doc, _rev: undefined })),
        { scope },
      );

      for (let count = 0; count < 80; count++) {
        const request = randomRequest(random);
        const note = JSON.stringify(request);
        const expected = ids(await plain.find(request));
        if (request.sort.length === 0) {
          // The changes feed judges every document, with no plan at all.
          const { results } = await plain.changes({ selector: request.selector });
          assert.deepEqual(
            expected,
            results
              .filter((change) => !change.deleted)
              .map((change) => change.id)
              .sort(),
            note,
          );
        }
        const use_index = random.pick(Object.keys(INDEXES));
        const [skip, limit] = [random.below(4), 1 + random.below(30)];
        for (const [source, own] of [
          [plain, {}],
          [indexed, {}],
          [indexed, { use_index }],
          [things, { scope }],
        ]) {
          assert.deepEqual(ids(await source.find({ ...request, ...own })), expected, note);
          assert.deepEqual(
            ids(await source.find({ ...request, ...own, skip, limit })),
            expected.slice(skip, skip + limit),
            note,
          );
          assert.deepEqual(await allPages(source, { ...request, ...own }, limit + 5), expected, note);
        }
        used.add((await indexed.explain(request)).index);
      }
    }
    assert.deepEqual(used, new Set([null, ...Object.keys(INDEXES)]));
  }));

test('the planner reads only what it must', async (t) => {
  const db = await device(t, { indexes: { bySite: ['site'], bySiteAndScore: ['site', 'score'] } });
  await db.bulkDocs(
    Array.from({ length: 1000 }, (_, n) => ({ _id: `r${1000 + n}`, site: `s${n % 10}`, score: n })),
  );
  for (const [request, index, narrowed, ordered, examined] of [
    [{ selector: { site: 's3' }, limit: 5 }, 'bySite', ['site'], true, 5],
    [{ selector: { site: 's3', score: { $gte: 900 } } }, 'bySiteAndScore', ['site', 'score'], false, 10],
    [{ selector: { site: 's3' }, sort: [{ score: 'desc' }], limit: 2 }, 'bySiteAndScore', ['site'], true, 2],
    [{ selector: { site: { $in: ['s1', 's2'] } } }, 'bySite', ['site'], false, 200],
    [{ selector: { site: { $beginsWith: 's4' } } }, 'bySite', ['site'], false, 100],
    [{ selector: { site: 's3', _id: { $in: ['r1003', 'r1004'] } } }, null, ['_id'], true, 2],
    [{ selector: { _id: { $gte: 'r1990' } } }, null, ['_id'], true, 10],
    [{ selector: { score: 7 } }, null, [], false, 1000],
  ]) {
    const plan = await db.explain(request);
    const { execution_stats } = await db.find({ ...request, execution_stats: true });
    assert.deepEqual(
      [plan.index, plan.narrowed, plan.ordered, execution_stats.total_docs_examined],
      [index, narrowed, ordered, examined],
      JSON.stringify(request),
    );
  }
});

test('a sorted result too large to keep in memory is whole', async (t) => {
  const db = await device(t);
  const docs = Array.from({ length: 12 }, (_, n) => ({
    _id: `d${n}`,
    n: 20 - n,
    filler: String(n).padEnd(1e6),
  }));
  await db.bulkDocs(docs);
  const found = await db.find({ selector: {}, sort: ['n'], fields: ['_id', 'n', 'filler'] });
  assert.deepEqual(found, { docs: docs.reverse() });
});

test('patterns keep the meaning that they have on the server', async (t) => {
  for (const [$regex, yes, no] of [
    ['^a$', 'a\n', 'a\nb'],
    ['^a.$', 'a\r', 'a\n'],
    ['\\Qa.(\\E', 'a.(', 'ab('],
    ['^[]a]+$', ']a', 'b'],
    ['(?x) a \\  b', 'a b', 'ab'],
    ['^\\S+$', 'à', 'a b'],
    ['(?P<twice>a)\\1', 'aa', 'ab'],
  ]) {
    const db = await device(t);
    await db.bulkDocs([
      { _id: 'yes', s: yes },
      { _id: 'no', s: no },
    ]);
    assert.deepEqual(ids(await db.find({ selector: { s: { $regex } } })), ['yes'], $regex);
  }
});

test('a faulty request gets an error that names the fault', async (t) => {
  const db = await device(t);
  for (const [request, name, message] of [
    [{}, 'invalid_selector', /must be an object/],
    [{ selector: { a: { $near: 1 } } }, 'invalid_operator', /\$near/],
    [{ selector: { $text: 'a' } }, 'invalid_operator', /search index/],
    [{ selector: { a: { $mod: [0, 1] } } }, 'bad_arg', /\$mod/],
    [{ selector: { a: { $regex: '\\p{L}' } } }, 'bad_arg', /p\{L\}/],
    ...['\\x{41}', '[[:^alpha:]]', '(?x)a #b', 'a++'].map(($regex) => [
      { selector: { a: { $regex } } },
      'bad_arg',
      /\$regex/,
    ]),
    [{ selector: { a: /b/ } }, 'invalid_value', /selector\.a.*RegExp/],
    [{ selector: { a: undefined } }, 'invalid_value', /selector\.a.*undefined/],
    [{ selector: {}, sort: [{ a: 'up' }] }, 'bad_request', /`sort`/],
    [{ selector: {}, fields: ['a.'] }, 'invalid_field_name', /`a\.`/],
    [{ selector: {}, bookmark: 'ff' }, 'bad_request', /`bookmark`/],
    [{ selector: {}, use_index: 'absent' }, 'not_found', /`absent`/],
    [{ selector: {}, scope: 'north' }, 'bad_request', /`scope`/],
  ])
    await assert.rejects(db.find(request), { name, message });
});

test('the changes feed counts its limit after the selector', async (t) => {
  const db = await device(t);
  await db.bulkDocs(['a1', 'b1', 'a2', 'a3', 'b2'].map((_id) => ({ _id })));
  const selector = { _id: { $regex: '^a' } };
  const first = await db.changes({ selector, limit: 2 });
  const rest = await db.changes({ selector, since: first.last_seq });
  assert.deepEqual(
    [first, rest].map(({ results }) => results.map((change) => change.id)),
    [['a1', 'a2'], ['a3']],
  );
  assert.equal(rest.last_seq, 5);
});
