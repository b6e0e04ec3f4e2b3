// Whatever an app does on one device gives what the same steps give on a plain object.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from 'settee';
import { fields } from '../../support/helpers.js';
import { CALLBACKS, MEMBERS, anyEdit, editOf, edited, firstItem, forEachSeed, options } from './edits.js';

/** A copy with its own members, and the same `_version` array, as immutable state makes. */
const derive = (item) => ({ ...structuredClone(item), _version: item._version });

/** Ways to edit a form and save it. Each gives the form's next state, and the object to save. */
const FORMS = {
  'one object': (form, edit) => [edited(form, edit), form],
  'spread for each save': (form, edit) => [edited(form, edit), { ...form }],
  'immutable state': (form, edit) => Array(2).fill(edited(derive(form), edit)),
  'cloned for each save': (form, edit) => [edited(form, edit), structuredClone(form)],
};

class App {
  constructor(db, chance, log) {
    Object.assign(this, { db, chance, log, items: db.collection('c'), plain: firstItem(chance), past: [] });
  }

  async check() {
    const item = await this.items.get('i');
    assert.deepEqual(fields(item), this.plain);
    assert.deepEqual(await this.items.conflicts('i'), []);
    this.past.push(item);
  }

  /** Edits the plain object at once, and the item through `items`. */
  update(items = this.items, edit = anyEdit(this.chance)) {
    const [style, callback] = this.chance.entry(CALLBACKS);
    edit(this.plain);
    this.log(`  update ${style}: ${JSON.stringify(this.plain)}`);
    return items.update('i', callback(edit));
  }

  /** Saves directly, or in a transaction of its own. */
  save(item) {
    this.log(`  save ${JSON.stringify(fields(item))}`);
    return this.chance.chance(0.8)
      ? this.items.save(item)
      : this.db.transaction((tx) => tx.collection('c').save(item));
  }
}

const HABITS = {
  updates: (app) => app.update(),

  async 'saves one form again and again'(app) {
    const { chance } = app;
    const [style, next] = chance.entry(FORMS);
    const [own, others] = [chance.shuffled(MEMBERS)].flatMap((all) => [all.slice(0, 3), all.slice(3)]);
    app.log(`  as ${style}`);
    let form = await app.items.get('i');
    for (let round = 0; round < 6; round++) {
      // A clone shows no descent, so one that undoes one thing and does another looks like a second copy.
      const some =
        style === 'cloned for each save' ? editOf(chance, [chance.pick(own)]) : anyEdit(chance, own);
      const edit = chance.chance(0.8) ? some : () => {};
      const [state, saved] = next(form, edit);
      form = state;
      edit(app.plain);
      await app.save(saved);
      if (chance.chance(0.3)) await app.update(app.items, anyEdit(chance, others));
      await app.check();
    }
  },

  async 'saves copies that change different members'(app) {
    const item = await app.items.get('i');
    for (const member of app.chance.shuffled(MEMBERS).slice(0, 4)) {
      const edit = editOf(app.chance, [member]);
      const copy = edited(derive(item), edit);
      if (JSON.stringify(copy) === JSON.stringify(item)) continue;
      edit(app.plain);
      await app.save(copy);
    }
  },

  async 'saves separate reads late'(app) {
    const reads = [await app.items.get('i'), ...(await app.items.all()), await app.items.get('i')];
    for (const read of reads) {
      const [word, step] = [app.chance.word(), app.chance.below(3)];
      const edit = (item) => {
        Object.assign(item, { title: word, visits: item.visits + step, body: `${item.body}\n${word}` });
        item.names.push(word);
        item.tasks.push({ id: word, note: '', hours: 0, done: false });
      };
      edit(app.plain);
      await app.save(edited(read, edit));
    }
  },

  async 'runs a transaction'(app) {
    const [before, aborts] = [structuredClone(app.plain), app.chance.chance(0.3)];
    const transaction = app.db.transaction(async (tx) => {
      const items = tx.collection('c');
      for (let step = 0; step < 4; step++) {
        const edit = anyEdit(app.chance);
        if (app.chance.chance(0.5)) await app.update(items, edit);
        else await items.save(edited(await items.get('i'), edit)).then(() => edit(app.plain));
        assert.deepEqual(fields(await items.get('i')), app.plain);
      }
      if (aborts) items.update('absent', () => {}).catch(() => {});
    });
    if (!aborts) return transaction;
    await assert.rejects(transaction, { name: 'not_found' });
    app.plain = before;
  },

  'awaits nothing': (app) => Promise.all(Array.from({ length: 4 }, () => app.update())),

  async 'runs transactions and updates at once'(app) {
    const take = (draft) => void (draft.site.y -= 10);
    const calls = [
      () => app.items.update('i', take),
      () => app.db.transaction((tx) => tx.collection('c').update('i', take)),
      () =>
        app.db.transaction(async (tx) =>
          tx.collection('c').save(edited(await tx.collection('c').get('i'), take)),
        ),
    ];
    await Promise.all(Array.from({ length: 4 }, () => (take(app.plain), app.chance.pick(calls)())));
  },

  async 'splices and resets'(app) {
    const [word, visits] = [app.chance.word(), app.chance.below(5)];
    Object.assign(app.plain, { body: `${word} ${app.plain.body}`, visits });
    await app.items.splice('i', ['body'], 0, 0, `${word} `);
    await app.items.reset('i', ['visits'], visits);
  },

  async 'undoes its last edits'(app) {
    const [before, changes] = [structuredClone(app.plain), []];
    for (let count = 0; count < 3; count++) {
      const [{ _version: old }, { _version }] = [await app.items.get('i'), await app.update()];
      changes.push(..._version.filter((id) => !old.includes(id)));
    }
    for (const id of changes.reverse()) await app.items.cancel('i', id);
    app.plain = before;
  },

  async 'restores a version'(app) {
    const item = app.chance.pick(app.past);
    app.plain = structuredClone(fields(item));
    await app.items.restore('i', item._version);
  },

  async 'starts anew'(app) {
    app.plain = firstItem(app.chance);
    await app.items.remove('i');
    await app.items.create(app.plain, { id: 'i' });
  },
};

function checkHabits(seeds, rounds, habits) {
  return forEachSeed(seeds, async (chance, log) => {
    const app = new App(await open('test', { storage: 'memory', ...options }), chance, log);
    try {
      await app.items.create(app.plain, { id: 'i' });
      await app.check();
      log(JSON.stringify(app.plain));
      for (let round = 0; round < rounds; round++) {
        const habit = chance.pick(habits);
        log(habit);
        await HABITS[habit](app);
        await app.check();
      }
    } finally {
      await app.db.close();
    }
  });
}

for (const habit of Object.keys(HABITS))
  test(`an item is like a plain object for an app that ${habit}`, () => checkHabits(15, 3, [habit]));

test('an item is like a plain object for an app that does all of this', () =>
  checkHabits(40, 15, Object.keys(HABITS)));
