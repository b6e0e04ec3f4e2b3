// Seeded: devices type, undo, update and sync at random, with no regard for what is still being stored or read.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { seeded } from '../support/helpers.js';
import { NOTES, editor, editors } from '../support/text.js';

const SEEDS = process.env.SETTEE_SEED
  ? [Number(process.env.SETTEE_SEED)]
  : [...Array(Number(process.env.SETTEE_SEEDS ?? 9)).keys()];
const STEPS = 160;

/** No letter is typed twice, so each says where it is. A third of them are surrogate pairs. */
function alphabet(random) {
  let count = 0;
  return () => String.fromCodePoint((random.chance(0.3) ? 0x20000 : 0x4e00) + count++);
}

const isUnique = (letter) => letter.codePointAt(0) >= 0x4e00;
const unitsOf = (letters) => letters.join('').length;

class Run {
  /** Cursors that were made on any device, each with the letter that it keeps to. */
  cursors = [];
  typed = new Set();
  /** Letters that a splice or an undo has removed at some time. */
  removed = new Set();
  pending = [];

  constructor(seed) {
    this.random = seeded(seed);
    this.letter = alphabet(this.random);
  }

  word(most) {
    const letters = Array.from({ length: 1 + this.random.below(most) }, this.letter);
    letters.forEach((letter) => this.typed.add(letter));
    return letters.join('') + this.random.pick(['', '', ' ', '\n']);
  }

  patchFor(value) {
    const [letters, { below, chance }] = [[...value], this.random];
    const at = below(letters.length + 1);
    const gone = letters.slice(at, at + (chance(0.35) ? 1 + below(chance(0.1) ? 40 : 3) : 0));
    const insert = gone.length > 0 && chance(0.6) ? '' : this.word(chance(0.03) ? 300 : 3);
    return { index: unitsOf(letters.slice(0, at)), deleteCount: unitsOf(gone), insert };
  }

  /** Notes what an edit of the handle's own has removed. */
  edit({ handle }, action) {
    const before = handle.value;
    action();
    for (const letter of before) if (!handle.value.includes(letter)) this.removed.add(letter);
  }

  splice(one) {
    const { index, deleteCount, insert } = this.patchFor(one.handle.value);
    const expected = one.handle.value.slice(0, index) + insert + one.handle.value.slice(index + deleteCount);
    this.edit(one, () => one.handle.splice(index, deleteCount, insert));
    assert.equal(one.handle.value, expected);
    return index + insert.length;
  }

  /** Goes on in one place, with keys that type and keys that delete. */
  burst(one) {
    let caret = this.splice(one);
    for (let keys = this.random.below(8); keys > 0; keys--) {
      const { value } = one.handle;
      const [left = '', right = ''] = [[...value.slice(0, caret)].at(-1), [...value.slice(caret)][0]];
      const key = this.random.pick(['letter', 'letter', 'backspace', 'delete']);
      if (key === 'backspace') caret -= left.length;
      const insert = key === 'letter' ? this.word(1) : '';
      this.edit(one, () =>
        one.handle.splice(caret, { letter: '', backspace: left, delete: right }[key].length, insert),
      );
      caret += insert.length;
    }
  }

  mark({ handle }) {
    const letters = [...handle.value];
    const [at, side] = [this.random.below(letters.length), this.random.pick(['left', 'right'])];
    if (!letters[at] || !isUnique(letters[at])) return;
    const index = unitsOf(letters.slice(0, side === 'left' ? at + 1 : at));
    const cursor = JSON.parse(JSON.stringify(handle.cursor(index, side)));
    this.cursors.push({ cursor, side, letter: letters[at] });
  }

  /** A write beside the handles, which also renews the break after the line that it edits. */
  update({ notes }) {
    const word = ` ${this.word(2)} `;
    const line = this.random.below(5);
    return notes.update('n', (note) => {
      const lines = note.body.split('\n');
      lines[line % lines.length] += word;
      note.body = lines.join('\n');
    });
  }

  check({ handle, shown }) {
    const { value } = handle;
    assert.equal(shown, value, 'the patches rebuild the text');
    assert.equal(handle.length, value.length);
    assert.equal(handle.status.error, undefined);
    for (const { cursor, side, letter } of this.cursors) {
      const at = value.indexOf(letter);
      if (at < 0 || value.lastIndexOf(letter) !== at) continue;
      assert.equal(
        handle.indexOf(cursor),
        side === 'left' ? at + letter.length : at,
        'a cursor keeps its neighbour',
      );
    }
  }

  async step(all) {
    const [one, other] = [this.random.pick(all), this.random.pick(all)];
    const actions = {
      splice: () => this.splice(one),
      burst: () => this.burst(one),
      mark: () => this.mark(one),
      undo: () => this.edit(one, () => one.handle.undo()),
      redo: () => this.edit(one, () => one.handle.redo()),
      update: () => this.pending.push(this.update(one)),
      sync: () => one.db !== other.db && this.pending.push(one.db.syncOnce(other.db)),
      tick: () => Promise.resolve().then().then(),
      pause: () => new Promise(setImmediate),
      settle: () => Promise.all([...this.pending.splice(0), one.handle.flush()]),
    };
    const choices = ['splice', 'burst', 'sync', 'tick', 'pause', ...Object.keys(actions)];
    await actions[this.random.pick(choices)]();
    this.check(one);
  }
}

async function play(t, seed) {
  const run = new Run(seed);
  const devices = await editors(t, 3, run.word(seed % 3 === 0 ? 2500 : 20), NOTES);
  const all = [
    ...devices,
    Object.assign(await editor(devices[0].notes), { db: devices[0].db, notes: devices[0].notes }),
  ];
  for (let step = 0; step < STEPS; step++) await run.step(all);
  await Promise.all([...run.pending, all[3].handle.flush()]);
  await devices.exchange();
  await all[3].handle.flush();

  const { body } = await devices[0].notes.get('n');
  for (const one of all) {
    run.check(one);
    assert.equal(one.handle.value, body);
    assert.equal((await one.notes.get('n')).body, body);
    assert.equal((await one.notes.text('n', ['body'])).value, body);
    for (const { cursor } of run.cursors)
      assert.equal(one.handle.indexOf(cursor), all[0].handle.indexOf(cursor));
  }
  for (const letter of run.typed)
    if (!run.removed.has(letter)) assert.equal(body.split(letter).length, 2, `${letter} shows once`);
}

test('patches always rebuild the text, cursors keep their neighbours, and no letter is lost or doubled', async (t) => {
  for (const seed of SEEDS)
    await play(t, seed).catch((cause) => {
      throw new Error(`It fails with SETTEE_SEED=${seed}.`, { cause });
    });
});

test('undoing every step gives each earlier text in turn, and redoing them leads back', async (t) => {
  for (const seed of SEEDS.slice(0, 8)) {
    const run = new Run(seed);
    const [one] = await editors(t, 1, run.word(30));
    const texts = [one.handle.value];
    for (let step = 0; step < 40; step++) {
      const patches = [run.patchFor(one.handle.value)];
      one.handle.edit(patches, { undo: 'separate' });
      if (one.handle.value !== texts.at(-1)) texts.push(one.handle.value);
      if (run.random.chance(0.3)) await one.handle.flush();
    }
    for (const [direction, expected] of [0, 1].flatMap(() => [
      ['undo', texts.slice(0, -1).reverse()],
      ['redo', texts.slice(1)],
    ])) {
      for (const text of expected) {
        one.handle[direction]();
        assert.deepEqual([one.handle.value, one.shown], [text, text], `SETTEE_SEED=${seed}`);
        if (run.random.chance(0.3)) await one.handle.flush();
      }
      assert.equal(one.handle[direction](), undefined);
      await one.handle.flush();
      assert.equal((await one.notes.get('n')).body, expected.at(-1), `SETTEE_SEED=${seed}`);
    }
  }
});
