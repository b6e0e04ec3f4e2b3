// Values and files as frameworks and other realms make them: each is stored as it was given, or refused by name.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runInNewContext } from 'node:vm';
import { z } from 'zod';
import { device, fields } from '../support/helpers.js';

/** As Svelte compiles a class with `$state` fields. */
class Todo {
  #title = { signal: 'Roof' };
  #tags = { signal: ['a'] };
  get title() {
    return this.#title.signal;
  }
  set title(title) {
    this.#title.signal = title;
  }
  get tags() {
    return this.#tags.signal;
  }
  set tags(tags) {
    this.#tags.signal = tags;
  }
  get loud() {
    return this.tags.map((tag) => tag.toUpperCase());
  }
}

class NumberedTodo extends Todo {
  #number = 7;
  done = false;
  get number() {
    return this.#number;
  }
}

/** As Vue makes a ref. */
class Ref {
  __v_isRef = true;
  dep = new Map();
  constructor(value) {
    this._value = value;
  }
  get value() {
    return this._value;
  }
}

const secrets = new WeakMap();
class Compiled {
  constructor() {
    secrets.set(this, 5);
  }
  get amount() {
    return secrets.get(this) ?? 0;
  }
}

/** Every way to store an object. Each resolves to what is then read. */
async function ways(t) {
  const db = await device(t, { collections: { checked: { schema: z.looseObject({}) } } });
  let count = 0;
  const read = async ({ id }) => fields(await db.get(id));
  const onItems = (items) => ({
    create: async (value) => fields(await items.get((await items.create(value))._id)),
    createMany: async (value) => fields((await items.createMany([value]))[0]),
    seed: async (value) => fields(await items.seed(`s${count++}`, value)),
    update: async (value) =>
      (await items.update((await items.create({}))._id, (draft) => void (draft.inner = value))).inner,
    meta: async (value) => (await items.history((await items.create({}, { meta: value }))._id))[0].meta,
    transaction: async (value) =>
      fields(await items.get((await db.transaction((tx) => tx.collection(items.name).create(value)))._id)),
  });
  return [
    ...Object.entries({
      post: async (value) => read(await db.post(value)),
      bulkDocs: async (value) => read((await db.bulkDocs([value]))[0]),
      upsert: async (value) => read(await db.upsert(`u${count++}`, () => value)),
      async event(value) {
        const stream = db.stream('log', `e${count++}`);
        await stream.append(value);
        return (await stream.events())[0].value;
      },
    }),
    ...Object.entries(onItems(db.collection('free'))),
    ...Object.entries(onItems(db.collection('checked'))),
  ];
}

test('accessors, refs, proxies and objects of other realms are stored as they show', async (t) => {
  const todo = { title: 'Roof', tags: ['a'] };
  const fickle = (reads = 0) => ({
    inner: {
      get n() {
        return reads++ === 0 ? 1 : NaN;
      },
    },
  });
  const cases = [
    [() => new Todo(), todo],
    [() => ({ list: [new NumberedTodo()] }), { list: [{ ...todo, done: false, number: 7 }] }],
    [() => new Compiled(), { amount: 5 }],
    [() => new Ref({ n: new Ref(1), list: [new Ref(new Todo())] }), { n: 1, list: [todo] }],
    [() => ({ old: { __v_isRef: true, _value: 1 } }), { old: { __v_isRef: true, _value: 1 } }],
    [() => new Proxy({ list: new Proxy([1], {}) }, {}), { list: [1] }],
    [() => Object.assign(Object.create({ size: 1, n: 1 }), { n: 2 }), { size: 1, n: 2 }],
    [() => Object.assign(Object.create(null), { n: 1, [Symbol('mark')]: true }), { n: 1 }],
    [() => ({ toJSON: () => ({ n: 1 }) }), { n: 1 }],
    [() => runInNewContext('({ a: [{ at: new Date(0) }] })'), { a: [{ at: new Date(0).toJSON() }] }],
    [fickle, { inner: { n: 1 } }],
  ];
  for (const [way, store] of await ways(t))
    for (const [make, expected] of cases) assert.deepEqual(await store(make()), expected, `${way}: ${make}`);
});

test('what cannot be read, or would come back as something else, is refused with its path', async (t) => {
  class Money {
    #cents = 5;
    currency = 'EUR';
    format() {
      return `${this.#cents}`;
    }
  }
  class Sealed {
    read() {
      return secrets.get(this);
    }
  }
  const { proxy: revoked, revoke } = Proxy.revocable({}, {});
  revoke();
  const cases = [
    [new Money(), /has the private field #cents/],
    [{ a: new Sealed() }, /\.a is an instance of a class with no field/],
    [{ a: new Proxy(new Todo(), {}) }, /\.a throws when it is read/],
    [{ a: revoked }, /\.a throws when it is read/],
    [{ a: Object(1) }, /\.a is of type Number/],
    [{ a: Symbol('s') }, /\.a is a symbol/],
    [{ a: { [Symbol('s')]: 1 } }, /\.a has only members that are named by symbols/],
    [{ a: Object.assign([], { name: 1 }) }, /\.a is an array with named members/],
    [{ a: new Ref(new Set()) }, /\.a is of type Set/],
    [{ a: runInNewContext('new Map()') }, /\.a is of type Map/],
    [{ a: runInNewContext('new Date(NaN)') }, /\.a is an invalid Date/],
  ];
  for (const [way, store] of await ways(t))
    for (const [value, message] of cases)
      await assert.rejects(store(value), { name: 'invalid_value', message }, `${way}: ${message}`);
});

test('a class may hold the `_id`, the revision and the version in accessors too', async (t) => {
  const db = await device(t);
  const formOf = (stored) =>
    Object.create(
      Object.defineProperties(
        {},
        Object.fromEntries(
          Object.entries(stored).map(([name, value]) => [name, { get: () => value, set() {} }]),
        ),
      ),
    );
  const { rev } = await db.put(formOf({ _id: 'a', n: 1 }));
  await db.put(formOf({ _id: 'a', _rev: rev, n: 2 }));
  const item = await db.collection('c').create(formOf({ _id: 'i', n: 1 }));
  await db.collection('c').save(formOf({ ...item, n: 2 }));
  assert.deepEqual([(await db.get('a')).n, (await db.collection('c').get('i')).n], [2, 2]);
});

test('a value or a file past the limit is refused before it is copied', async (t) => {
  const db = await device(t);
  const text = 'x'.repeat(2 ** 20);
  const unread = Object.defineProperties(new Blob(), {
    size: { value: 2 ** 28 + 1 },
    arrayBuffer: { value: assert.fail },
  });
  for (const attempt of [
    () => db.post({ a: Array(1e6).fill(Array(1e6).fill(text)) }),
    () => db.post({ a: '\n'.repeat(2 ** 25 + 1) }),
    () => db.post({ a: new Array(2 ** 30) }),
    () => db.bulkDocs(Array(1e6).fill({ text })),
    () => db.putAttachment('a', 'f', unread),
    () => db.post({ _attachments: { f: { data: unread } } }),
    () => db.collection('c').putAttachment('a', 'f', unread),
  ])
    await assert.rejects(attempt, { name: 'too_large' }, String(attempt));
});

test('a file is read whichever way it is given', async (t) => {
  const db = await device(t);
  const [base64, any] = [btoa('é!?>'.repeat(2)), 'application/octet-stream'];
  const bytes = [...Buffer.from(base64, 'base64')];
  const cases = [
    [['', base64, 'image/png'], bytes, 'image/png'],
    [[null, base64, 'image/png'], bytes, 'image/png'],
    [['', base64], bytes, any],
    [[base64, 'image/png'], bytes, 'image/png'],
    [[`${base64.slice(0, 4)}\r\n${base64.slice(4)}\n`], bytes, any],
    [['', 'image/jpeg'], [], 'image/jpeg'],
    [['', new Blob(['a'], { type: 'text/plain' })], [97], 'text/plain'],
    [[`data:image/x-icon;base64,${base64}`], bytes, 'image/x-icon'],
    [[`data:image/x-icon;base64,${base64}`, 'image/png'], bytes, 'image/png'],
    [['data:text/plain;charset=utf-8,a-%ff%20é'], [97, 45, 255, 32, 195, 169], 'text/plain;charset=utf-8'],
    [[runInNewContext('Uint8Array.of(1, 2).buffer')], [1, 2], any],
    [[runInNewContext('Uint8Array.of(1, 2, 3).subarray(1)')], [2, 3], any],
  ];
  const read = async (id) => {
    const blob = await db.getAttachment(id, 'f');
    return [[...new Uint8Array(await blob.arrayBuffer())], blob.type];
  };
  for (const [id, [args, ...expected]] of cases.entries()) {
    await db.putAttachment(`d${id}`, 'f', ...args);
    assert.deepEqual(await read(`d${id}`), expected, `case ${id}`);
  }
  await db.put({ _id: 'inline', _attachments: new Ref({ f: { data: 'data:text/plain;base64,YQ==' } }) });
  assert.deepEqual(await read('inline'), [[97], 'text/plain']);

  const transferred = new ArrayBuffer(1);
  structuredClone(transferred, { transfer: [transferred] });
  for (const [args, message] of [
    [['hello world', 'text/plain'], /must be base64/],
    [['nonsense', new Blob(['a'])], /rev format/],
    [[transferred], /transferred/],
    [[7], /must be a Blob/],
  ])
    await assert.rejects(db.putAttachment('bad', 'f', ...args), { name: 'bad_request', message });
});
