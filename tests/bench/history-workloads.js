// What a long history costs. These run in a page, as the other workloads do.
import { documents } from './data.js';
import { each, expect, timed } from './measure.js';

const wasmMegabytes = () => window.wasmMemory.buffer.byteLength / 1e6;
const keystrokes = (count, start) => Array.from({ length: count }, (_, index) => [start + index, 0, 'a']);

/** Types the edits, and then hands over all history: to the server at `url`, or as the bytes that the peer saves. */
export async function type(contender, options, { edits, text }, url) {
  const note = await contender.openNote('typed');
  const type = await timed(() => note.type(edits));
  expect(await note.read(), text, 'the typing');
  return { type, saved: await note.save(url) };
}

/** In a browser that has just started, with its code loaded. */
export async function loadAndEdit(contender, options, text, saved) {
  await (await contender.openNote('warm')).type(keystrokes(1, 0));
  let note;
  const load = await timed(async () => (note = await contender.loadNote(saved)).type(keystrokes(1, 0)));
  expect(await note.read(), `a${text}`, 'the loaded text');
  return { load };
}

export async function longText(contender) {
  const keystrokeIn = async (length) => {
    const note = await contender.openNote(`text-${length}`, { body: 'x'.repeat(length) });
    await note.type(keystrokes(1, 0));
    return each(500, (run) => note.type(keystrokes(1, length / 2 + run)));
  };
  await keystrokeIn(2000);
  return { longTextRatio: (await keystrokeIn(1e6)) / (await keystrokeIn(1000)) };
}

export async function typeOnDisk(contender, options, name, edits) {
  await (await contender.openNote(name, { storage: 'indexeddb' })).type(edits);
}

export async function firstEdit(contender, options, name) {
  await (await contender.openNote('warm')).type(keystrokes(1, 0));
  return timed(async () => (await contender.openNote(name, { storage: 'indexeddb' })).type(keystrokes(1, 0)));
}

export async function backlog(contender, options, edits, url) {
  const note = await contender.openNote(`backlog-${edits.length}`);
  await note.type(edits);
  return { memory: wasmMegabytes(), push: await timed(() => note.db.push(url)) };
}

/** Returns the length of the value's JSON. */
export async function pushCoordinates(contender, options, url) {
  const { db } = await contender.create('coordinates', options);
  const track = Array.from({ length: 40_000 }, (_, index) => [index % 997, index % 89]);
  await db.collection('items').create({ track });
  await db.push(url);
  return JSON.stringify({ track }).length;
}

async function storedBytes(name) {
  const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
  const database = await done(indexedDB.open(`settee:${name}`));
  const rows = await done(database.transaction('rows').objectStore('rows').getAll());
  database.close();
  return rows.reduce((sum, row) => sum + row.byteLength, 0);
}

/** The bytes of all rows, but for those that an empty database sets aside, over the bytes of the items' JSON. */
export async function onDevice(contender, options) {
  const { db, put } = await contender.create('device', options);
  const [items, values] = [db.collection('items'), documents(0, 10_000)];
  await put({ _id: 'first' });
  const empty = await storedBytes('device');
  const ratio = async () => ((await storedBytes('device')) - empty) / JSON.stringify(values).length;
  const made = [];
  for (let start = 0; start < values.length; start += 1000)
    made.push(...(await items.createMany(values.slice(start, start + 1000))));
  const newItems = await ratio();
  for (let edit = 0; edit < 5; edit++)
    await Promise.all(made.map(({ _id }) => items.update(_id, (draft) => (draft.title = `Edit ${edit}`))));
  await db.compact();
  return { newItems, editedItems: await ratio() };
}

export async function typeAndPush(contender, options, edits, url) {
  const note = await contender.openNote('pushed');
  for (const edit of edits) await note.type([edit]).then(() => note.db.push(url));
}

/** The bytes of the answers to a first pull. */
export async function download(contender, options, url) {
  let bytes = 0;
  const counting = async (...request) => {
    const response = await fetch(...request);
    bytes += (await response.clone().arrayBuffer()).byteLength;
    return response;
  };
  await (await contender.create('download', options)).db.pull(url, { fetch: counting });
  return { download: bytes / 1000 };
}
