// Random edits of the kinds that apps make. Each is a function that does the same to any equal item.
import { counter, each, rows, set, text, value } from 'settee';
import { seeded } from '../../support/helpers.js';

const merge = {
  body: text(),
  visits: counter(),
  votes: each(counter()),
  tags: set(),
  tasks: rows('id', { note: text(), hours: counter() }),
  frame: value(),
};

export const options = { collections: { c: { merge } } };

/** Runs `check` for `count` seeds, or for the one in `SETTEE_SEED`. `SETTEE_SEEDS` sets another count. */
export async function forEachSeed(count, check) {
  const { SETTEE_SEED: only, SETTEE_SEEDS: length = count } = process.env;
  for (const seed of only ? [Number(only)] : Array.from({ length }, (_, seed) => seed)) {
    const steps = [];
    try {
      await check(new Chance(seed), (step) => steps.push(step));
    } catch (cause) {
      throw new Error(`Failed with SETTEE_SEED=${seed}, after:\n${steps.join('\n')}\n${cause.message}`, {
        cause,
      });
    }
  }
}

export class Chance {
  #words = 0;

  constructor(seed) {
    Object.assign(this, seeded(seed));
  }

  /** One that has not been used, and is no part of another. */
  word() {
    return `w${++this.#words}x`;
  }

  shuffled(values) {
    return values
      .map((value) => [this.next(), value])
      .sort(([left], [right]) => left - right)
      .map(([, value]) => value);
  }

  /** A name and its value. */
  entry(table) {
    return this.pick(Object.entries(table));
  }
}

export function firstItem(chance) {
  const some = (make) => Array.from({ length: 3 }, make);
  return {
    title: chance.word(),
    done: false,
    body: some(() => some(() => chance.word()).join(' ')).join('\n'),
    visits: chance.below(10),
    votes: some(() => chance.below(3)),
    tags: some(() => chance.word()),
    names: some(() => chance.word()),
    tasks: some(() => ({ id: chance.word(), note: chance.word(), hours: 1, done: false })),
    lines: some(() => ({ name: chance.word(), done: false })),
    site: { x: 0, y: 0 },
    frame: { width: 1, height: 1 },
  };
}

function textEdit(chance) {
  const [word, share] = [chance.word(), chance.next()];
  const inWords = (change) => (text) => {
    const words = text.split(' ');
    change(words, Math.floor(share * words.length));
    return words.join(' ');
  };
  return chance.pick([
    (text) => `${text} ${word}`,
    (text) => `${text}\n${word}`,
    (text) => `${text}e`,
    (text) => [...text].slice(0, -1).join(''),
    (text) => `${text} 🇩🇰`,
    inWords((words, at) => words.splice(at, 0, word)),
    inWords((words, at) => words.splice(at, 1)),
    inWords((words, at) => words.splice(at, 1, word)),
  ]);
}

function listEdit(chance, element, editElement) {
  const [share, other] = [chance.next(), chance.next()];
  const at = (list, where = share) => Math.floor(where * list.length);
  const byText = (left, right) => (JSON.stringify(left) < JSON.stringify(right) ? -1 : 1);
  const label = (value) => value.id ?? value.name ?? value;
  const edit = (list) => list.map((old, index) => (index === at(list) ? editElement(old) : old));
  return chance.pick([
    (list) => [...list, structuredClone(element)],
    (list) => list.toSpliced(at(list), 0, structuredClone(element)),
    (list) => list.filter((_, index) => index !== at(list)),
    (list) => list.slice(0, -1),
    (list) => list.sort((left, right) => byText(label(left), label(right))),
    (list) => list.reverse(),
    (list) => (list.splice(at(list, other), 0, ...list.splice(at(list), 1)), list),
    edit,
    edit,
  ]);
}

function rowEdit(chance, changes) {
  const [[name, change], copies] = [chance.entry(changes), chance.chance(0.5)];
  return (row) => Object.assign(copies ? { ...row } : row, { [name]: change(row[name]) });
}

const flip = (flag) => !flag;

/** For each member, a function from its old value to a new one. */
const MEMBER_EDITS = {
  title: (chance, word = chance.word()) => chance.pick([() => word, (title) => `${title}s`]),
  done: () => flip,
  body: textEdit,
  visits:
    (chance, step = chance.pick([1, -1, 2, 0.5])) =>
    (visits) =>
      visits + step,
  votes:
    (chance, at = chance.below(3)) =>
    (votes) =>
      votes.with(at, votes[at] + 1),
  tags: (chance, word = chance.word()) => listEdit(chance, chance.word(), () => word),
  names: (chance, word = chance.word()) => listEdit(chance, chance.pick(['same', chance.word()]), () => word),
  tasks: (chance) =>
    listEdit(
      chance,
      { id: chance.word(), note: '', hours: 0, done: false },
      rowEdit(chance, { done: flip, note: textEdit(chance), hours: (hours) => hours + 1 }),
    ),
  lines: (chance, word = chance.word()) =>
    listEdit(chance, { name: chance.word(), done: false }, rowEdit(chance, { done: flip, name: () => word })),
  site: (chance) => rowEdit(chance, { x: (x) => 1 - x, y: (y) => y + 1 }),
  frame: (chance) => rowEdit(chance, { width: (width) => 3 - width, height: (height) => height + 1 }),
  extra:
    (chance, extra = chance.pick([undefined, null, 'a', 1, [1, 2], { a: [] }])) =>
    () =>
      structuredClone(extra),
};

export const MEMBERS = Object.keys(MEMBER_EDITS);

/** A function that changes these members of an item in place. */
export function editOf(chance, members) {
  const changes = members.map((name) => [name, MEMBER_EDITS[name](chance)]);
  return (item) => {
    for (const [name, change] of changes) {
      item[name] = change(item[name]);
      if (item[name] === undefined) delete item[name];
    }
  };
}

export function anyEdit(chance, among = MEMBERS) {
  return editOf(chance, chance.shuffled(among).slice(0, 1 + chance.below(3)));
}

/** The ways in which a callback of `update` may make an edit. */
export const CALLBACKS = {
  'in place': (edit) => edit,
  'after a wait': (edit) => async (draft) => edit(await draft),
  'on a spread copy': (edit) => (draft) => edited({ ...draft }, edit),
  'on a deep copy': (edit) => (draft) => edited(structuredClone(draft), edit),
};

export function edited(item, edit) {
  edit(item);
  return item;
}
