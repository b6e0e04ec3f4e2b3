// Typing through a text handle. These run in a page, as the other workloads do.
import { expect, timed } from './measure.js';

const KEYSTROKES = 300;

async function handleOn(note) {
  return note.db.collection('notes').text('n', ['body']);
}

/** In memory, with a listener, as an editor has. Yjs has no handle, and stores nothing. */
export async function typeThroughHandle(contender, options, { edits, text }, batch) {
  const note = await contender.openNote('handle');
  const handle = note.db && (await handleOn(note));
  let patches = 0;
  handle?.subscribe((event) => (patches += event.patches.length));
  const time = await timed(async () => {
    if (!handle) return note.type(edits);
    for (const [done, [index, deleted, inserted]] of edits.entries()) {
      handle.splice(index, deleted, inserted);
      if ((done + 1) % batch === 0) await handle.flush();
    }
    await handle.flush();
  });
  expect(await note.read(), text, 'the typing');
  if (handle)
    expect(patches, edits.filter(([, deleted, inserted]) => deleted || inserted).length, 'the patches');
  await note.db?.close();
  return time;
}

/** Sorted times of keystrokes in the middle of a text. With `isWatched`, each lasts until a second handle has it. */
async function keystrokeTimes(contender, name, length, isWatched) {
  const note = await contender.openNote(name, { body: 'x'.repeat(length), storage: 'indexeddb' });
  const [handle, other, times] = [await handleOn(note), isWatched && (await handleOn(note)), []];
  for (let typed = 0; typed < KEYSTROKES; typed++)
    times.push(
      await timed(async () => {
        handle.splice(length / 2 + typed, 0, 'a');
        await handle.flush();
        if (other) await other.flush();
      }),
    );
  expect((other || handle).value, await note.read(), 'the keystrokes');
  expect(handle.length, length + KEYSTROKES, 'their number');
  await note.db.close();
  return times.sort((left, right) => left - right);
}

const mean = (times) => times.reduce((sum, time) => sum + time) / times.length;

export async function keystrokesThroughHandle(contender) {
  await keystrokeTimes(contender, 'warm', 2000);
  const short = await keystrokeTimes(contender, 'short', 1000);
  const long = await keystrokeTimes(contender, 'long', 1e6);
  return {
    handleKeystroke: mean(long),
    handleKeystrokeTail: long[Math.floor(0.99 * KEYSTROKES) - 1],
    handleKeystrokeRatio: mean(long) / mean(short),
    handlePatch: mean(await keystrokeTimes(contender, 'watched', 1e6, true)),
  };
}
