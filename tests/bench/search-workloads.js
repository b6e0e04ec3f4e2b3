// The workloads of full-text search.
import { each, expect, timed } from './measure.js';
import { noteAt, queries } from './search-data.js';

const BATCH = 1000;
const LIMIT = 20;

export async function buildSearch(contender, options, count) {
  const notes = await contender.openNotes(options);
  const batches = [];
  for (let start = 0; start < count; start += BATCH)
    batches.push(Array.from({ length: BATCH }, (_, index) => noteAt(start + index)));
  for (const batch of batches) await notes.store(batch);
  await new Promise((resolve) => setTimeout(resolve, 100));
  let searchTask = 0;
  const observer = new PerformanceObserver((list) => {
    for (const { duration } of list.getEntries()) searchTask = Math.max(searchTask, duration);
  });
  observer.observe({ type: 'longtask' });
  const searchBuild = await timed(() => notes.build());
  await new Promise((resolve) => setTimeout(resolve, 100));
  observer.disconnect();
  await notes.save();
  return { searchBuild, searchTask };
}

/** In a browser that has just started, until the first hits. For Settee it includes loading the WASM. */
export async function searchAfterRestart(contender, options) {
  const text = queries().middling.at(-1);
  const searchReady = await timed(async () => {
    window.notes = await contender.openNotes(options);
    await window.notes.load();
    expect((await window.notes.search(text, LIMIT)).length, LIMIT, 'the first search');
  });
  return { searchReady };
}

/** Each query is timed at its first run, and then again. The hits are checked against a scan of the notes. */
export async function searchQueries(contender, options, count) {
  const [{ notes }, kinds, results] = [window, Object.entries(queries()), {}];
  for (const pass of ['first', 'again', 'again']) {
    for (const [kind, texts] of kinds)
      results[`search ${kind} ${pass}`] = await each(texts.length, (run) => notes.search(texts[run], LIMIT));
  }
  const all = Array.from({ length: count }, (_, index) => noteAt(index));
  const texts = all.map(({ title, body }) => ` ${title} ${body}`.toLowerCase());
  for (const text of kinds.map(([, texts]) => texts.at(-1))) {
    const found = all.filter((_, index) =>
      text.split(' ').every((word) => texts[index].includes(` ${word}`)),
    );
    const [ids, hits] = [new Set(found.map(({ _id }) => _id)), await notes.search(text, LIMIT)];
    expect(hits.filter((id) => ids.has(id)).length, Math.min(LIMIT, ids.size), `the search for ${text}`);
  }
  return results;
}
