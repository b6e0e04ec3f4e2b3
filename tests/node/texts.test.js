// A merged text has no word that nobody wrote, unless that is listed.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { text } from 'settee';
import { create, edit, eitherWay, fork, inTurn, losers } from '../support/fork.js';

const merge = { body: text() };
const write = (body) => edit((d) => (d.body = body));
const splice =
  (...edit) =>
  (items) =>
    items.splice('i', ['body'], ...edit);
const merges = (t, body, one, other, expected) =>
  eitherWay(t, { merge, start: { body } }, write(one), write(other), { body: expected });

test('the same correction on two devices counts once', async (t) => {
  for (const [start, corrected] of [
    ['Order 5 bags', 'Order 6 bags'],
    ['teh roof', 'the roof'],
    ['Order bags', 'Order six bags'],
    ['One bag.Two', 'One bags. Two'],
    ['milk\neggs\n', 'milk\nbread\neggs\n'],
    ['a 1\nb 2\n', 'a 3\nb 4\n'],
    ['', 'First'],
  ])
    await merges(t, start, corrected, corrected, corrected);
  await merges(t, 'Order 5 bags', 'Order 6 bags', 'Order 6 sacks now', 'Order 6 sacks now');
  await merges(t, 'Order 5 bags', 'Order 6 bags', 'Now order 6 bags', 'Now order 6 bags');
  await eitherWay(t, { merge, start: { body: 'at 5.' } }, splice(3, 1, '6'), write('at 6.'), {
    body: 'at 6.',
  });
});

test('two replacements of one word both show whole, and both texts are listed', async (t) => {
  for (const [body, early, late, shown] of [
    ['Give 10 mg', 'Give 20 mg', 'Give 15 mg', /^Give (20 15|15 20) mg$/],
    ['at -1.5', 'at 1.5', 'at -1.7', /^at (1.5-1.7|-1.71.5)$/],
    ['a cat', 'a bat', 'a cow', /^a (batcow|cowbat)$/],
    ['🇩🇪', '🇩🇰', '🇸🇪', /^(🇩🇰🇸🇪|🇸🇪🇩🇰)$/u],
    ['👩‍🔧', '👨‍🔧', '👩‍🍳', /^(👨‍🔧👩‍🍳|👩‍🍳👨‍🔧)$/u],
    ['水を飲む', '茶を飲む', '酒を飲む', /^(茶酒|酒茶)を飲む$/],
  ]) {
    const { item, conflicts } = await fork(t, {
      merge,
      start: { body },
      early: write(early),
      late: write(late),
    });
    assert.match(item.body, shown);
    assert.deepEqual(losers(conflicts), [
      [['body'], early],
      [['body'], late],
    ]);
    assert.equal(conflicts[0].excerpt, item.body);
  }
});

test('a word that two edits make together is listed, however they were written', async (t) => {
  for (const [body, early, late, shown] of [
    ['Give 10 mg', splice(5, 1, '2'), splice(6, 1, '5'), 'Give 25 mg'],
    ['1234', splice(0, 1, ''), splice(3, 1, ''), '23'],
    ['safe', write('unsafe'), write('secure'), 'unsecure'],
    ['a b', splice(1, 1, ''), splice(3, 0, 'c'), 'abc'],
  ]) {
    const { item, conflicts } = await fork(t, { merge, start: { body }, early, late });
    assert.deepEqual([item.body, conflicts.length], [shown, 2]);
  }
});

test('a clash stays listed until its passage is edited, or the text is accepted', async (t) => {
  const clash = () =>
    fork(t, { merge, start: { body: 'Give 10 mg' }, early: write('Give 20 mg'), late: write('Give 15 mg') });
  const { left, right, sync } = await clash();
  await left.update('i', (d) => (d.body += ' daily'));
  assert.equal((await left.conflicts('i')).length, 2);
  await write('Give 15 mg daily')(left);
  await sync();
  assert.deepEqual(await right.conflicts('i'), []);

  const { left: other, item } = await clash();
  assert.equal((await other.reset('i', ['body'], item.body)).body, item.body);
  assert.deepEqual(await other.conflicts('i'), []);
});

test('an edit of a deleted line never joins another line', async (t) => {
  for (const [eol, end] of [
    ['\n', '\n'],
    ['\n', ''],
    ['\r\n', '\r\n'],
  ]) {
    const [beans, peas] = [`- do water beans${eol}`, `- do water peas${end}`];
    await merges(t, beans + peas, peas, `- do not water beans${eol}${peas}`, `not ${eol}${peas}`);
    await merges(
      t,
      beans + peas,
      `- do water peas now${end}`,
      `- do water limas${eol}${peas}`,
      `limas${eol}- do water peas now${end}`,
    );
  }
  await merges(t, 'buy milk\nend', 'call home\nend', 'buy milk today\nend', 'call home\n today\nend');
});

test('where such an edit cannot keep a line of its own, it is listed', async (t) => {
  for (const [body, early, late, shown] of [
    [
      'water beans\nwater peas',
      write('water beans'),
      write('water beans\nwater peas now'),
      'water beans now',
    ],
    ['do it\ndo that', write('do that'), splice(3, 0, 'not '), 'not do that'],
  ]) {
    const { item, conflicts } = await fork(t, { merge, start: { body }, early, late });
    assert.deepEqual([item.body, conflicts.length], [shown, 2]);
  }
});

test('edits of one line, and of the lines around it, leave its breaks as they were meant', async (t) => {
  await merges(t, 'a b c\nd\n', 'x b c\nd\n', 'a b y\nd\n', 'x b y\nd\n');
  await merges(t, 'a b\nc d\n', 'a b x\nc d\n', 'a b\nnew\nc d\n', 'a b x\nnew\nc d\n');
  await merges(t, 'a b\nc d\ne f', 'a b\ne f', 'a x\nc d\ne y', 'a x\ne y');
  await merges(t, 'a b c\nz', 'a b\nc\nz', 'a b x\nz', 'a b\nx\nz');
  const thrice = inTurn(write('x b\nc d'), write('y b\nc d'), write('z b\nc d'));
  await eitherWay(t, { merge, start: { body: 'a b\nc d' } }, write('a b c d'), thrice, { body: 'z b c d' });
  await eitherWay(t, { merge, start: { body: 'a b\nc d' } }, write('a b'), thrice, { body: 'z b' });
});

test('two people who each start a line get one each', async (t) => {
  const type = (word) => inTurn(write('list\n- '), write(`list\n- ${word}`));
  const { item, conflicts } = await fork(t, {
    merge,
    start: { body: 'list' },
    early: type('milk'),
    late: type('eggs'),
  });
  assert.deepEqual([item.body.split('\n').sort(), conflicts], [['- eggs', '- milk', 'list'], []]);
});

test('a text that is begun twice is listed until it is next edited', async (t) => {
  const { conflicts, left } = await fork(t, {
    merge,
    early: create({ body: 'One.' }),
    late: create({ body: 'Two.' }),
  });
  assert.deepEqual(losers(conflicts), [
    [['body'], 'One.'],
    [['body'], 'Two.'],
  ]);
  await left.update('i', (d) => (d.body += '!'));
  assert.deepEqual(await left.conflicts('i'), []);
});

test('a writer without rules edits a text as text', async (t) => {
  const setting = { startMerge: merge, merge: {}, start: { body: 'The roof leaks' } };
  await eitherWay(t, setting, write('The north roof leaks'), write('The roof leaks badly'), {
    body: 'The north roof leaks badly',
  });
});
