// Runs under Vitest and Jest, where jsdom's types meet Node's.
import 'fake-indexeddb/auto';
import { open } from 'settee';
import { isProxy, reactive, ref } from 'vue';

let db;
beforeEach(
  async () => void (db = await open('realms', { views: { n: { map: (doc, emit) => emit(doc.n) } } })),
);
afterEach(() => db.destroy());

test("jsdom's files go in and come out", async () => {
  const file = () => new File(['hé'], 'f', { type: 'text/plain' });
  await db.putAttachment('a', 'f', file());
  await db.transaction((tx) => tx.put({ _id: 'b', _attachments: reactive({ f: { data: file() } }) }));
  for (const id of ['a', 'b'])
    expect(await db.getAttachment(id, 'f')).toMatchObject({ size: 3, type: 'text/plain' });
  await db.import(new File(['{ "n": 1 }'], 'dump.json'));

  const copy = await open('copy', { storage: 'memory' });
  expect((await copy.import(db.export())).documents).toBe(3);
  await copy.close();
});

test("Settee's objects work inside Vue's, and Vue's values are stored as they show", async () => {
  const held = ref(db);
  const store = reactive({
    notes: held.value.collection('notes'),
    log: held.value.stream('log', 's'),
    live: held.value.live.query('n'),
    sync: held.value.sync(process.env.DATABASE_URL),
  });
  expect([held.value, ...Object.values(store)].some(isProxy)).toBe(false);

  const form = reactive(await store.notes.create({ title: ref('Roof'), tags: [ref('a')] }));
  form.tags.push('b');
  expect(await store.notes.save(form)).toMatchObject({ title: 'Roof', tags: ['a', 'b'] });
  await held.value.transaction((tx) =>
    ref(tx)
      .value.collection('notes')
      .update(form._id, (note) => (note.n = ref(1))),
  );
  expect((await store.notes.find(reactive({ selector: { n: ref(1) } }))).docs).toHaveLength(1);

  await store.log.append(ref(2));
  const add = (state, value) => ({ total: state.total + value });
  expect(await store.log.state(add, { total: 1 })).toEqual({ total: 3 });

  await held.value.put(ref({ _id: 'a', n: 1 }));
  await new Promise((resolve) => store.live.subscribe((result) => result?.rows.length === 1 && resolve()));
  await store.sync.settled();
  expect(store.sync.status.state).toBe('synced');
}, 60_000);
