// For tests of text handles.
import assert from 'node:assert/strict';
import { text } from 'settee';
import { device } from './helpers.js';

export const NOTES = { collections: { notes: { merge: { body: text() } } } };

function applyPatches(value, patches) {
  for (const { index, deleteCount, insert } of patches) {
    assert.ok(index >= 0 && index + deleteCount <= value.length, 'a patch lies inside the text');
    value = value.slice(0, index) + insert + value.slice(index + deleteCount);
  }
  return value;
}

/** Opens a handle, and keeps its `events` and the text that their patches build, `shown`. */
export async function editor(notes, { id = 'n', path = ['body'], ...options } = {}) {
  const handle = await notes.text(id, path, options);
  const watched = { handle, events: [], shown: handle.value };
  handle.subscribe((event) => {
    watched.events.push(event);
    watched.shown = applyPatches(watched.shown, event.patches);
  });
  return watched;
}

/** Devices that all have the note `n`, each with an editor on its body. `exchange` brings them all up to date. */
export async function editors(t, count, body, options = NOTES) {
  const all = [];
  for (let made = 0; made < count; made++) {
    const db = await device(t, options);
    const notes = db.collection('notes');
    await (made === 0 ? notes.create({ _id: 'n', body }) : db.syncOnce(all[0].db));
    all.push(Object.assign(await editor(notes), { db, notes }));
  }
  const flush = () => Promise.all(all.map(({ handle }) => handle.flush()));
  const exchange = async () => {
    await flush();
    for (const { db } of [...all.slice(1), ...all.slice(1, -1)]) await db.syncOnce(all[0].db);
    await flush();
  };
  return Object.assign(all, { exchange });
}

/** One splice for each letter, as a keyboard makes them. */
export function type(handle, index, letters) {
  for (const letter of letters) {
    handle.splice(index, 0, letter);
    index += letter.length;
  }
}
