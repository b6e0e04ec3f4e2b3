// Run with a small limit on WASM memory, it exhausts the engine and prints how everything that was under way ended.
import { createServer } from 'node:http';
import { open } from 'settee';

const outcome = (promise) =>
  promise.then(
    () => 'resolved',
    (error) => error.name,
  );
const memory = { storage: 'memory' };
const silent = createServer(() => {});
await new Promise((resolve) => silent.listen(0, '127.0.0.1', resolve).unref());
const url = `http://127.0.0.1:${silent.address().port}/db`;

const EXHAUSTERS = {
  // One traps while its argument is copied in, and the other later, in a task of the engine's own.
  argument: (db) => db.get('x'.repeat(2 ** 27)),
  async task(db) {
    for (;;) await db.post({ text: crypto.randomUUID().repeat(2 ** 17) });
  },
};

const report = {};
for (const [name, exhaust] of Object.entries(EXHAUSTERS)) {
  const [db, other] = [await open('a', memory), await open('b', memory)];
  const [live, sync] = [other.live.allDocs(), other.sync(url)];
  const waiting = {
    live: new Promise((_, reject) => live.subscribe(() => live.error && reject(live.error))),
    subscription: new Promise((_, onError) => other.subscribe(() => {}, { onError })),
    settled: sync.settled(),
    pull: other.pull(url),
  };
  const outcomes = Object.entries(waiting).map(async ([call, promise]) => [call, await outcome(promise)]);
  await other.put({ _id: 'a' });
  report[name] = {
    call: await outcome(exhaust(db)),
    ...Object.fromEntries(await Promise.all(outcomes)),
    status: sync.status.error?.name,
    later: await outcome(db.info()),
    item: await outcome(other.collection('c').create({})),
    close: await outcome(db.close()),
    destroy: await outcome(other.destroy()),
  };
  await sync.stop();
}
const fresh = await open('a', memory);
await fresh.put({ _id: 'a', n: 1 });
console.log(JSON.stringify({ ...report, n: (await fresh.get('a')).n }));
await fresh.close();
