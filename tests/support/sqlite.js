// SQLite files, and other processes that use them.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { open } from 'settee';
import { sqlite } from 'settee/sqlite';

const folders = [];
// Only at the end, since a test's own hooks still close databases there.
process.on('exit', () => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })));

export function temporaryFolder() {
  folders.push(realpathSync(mkdtempSync(join(tmpdir(), 'settee-'))));
  return folders.at(-1);
}

export const temporaryFile = () => join(temporaryFolder(), 'office.db');

/** A database that is closed when the test ends. */
export async function openFile(t, file, options = {}, fileOptions = {}) {
  const db = await open('office', { storage: sqlite(file, fileOptions), ...options });
  t.after(() => db.close());
  return db;
}

/** SQLite itself, as another program would use it. */
export function openBare(t, file) {
  const bare = new (process.getBuiltinModule('node:sqlite').DatabaseSync)(file);
  t.after(() => {
    try {
      bare.close();
    } catch {
      // The test has closed it.
    }
  });
  return bare;
}

/**
 * Another process. `run(work, argument)` calls `work(tools, argument)` there, where `tools` has the package's exports,
 * `tell`, which adds to `told` here, and `db` once `open` has resolved.
 */
export function startProcess(t) {
  const child = fork(new URL('sqlite-process.js', import.meta.url), { execArgv: [] });
  const [calls, told, ended] = [new Map(), [], once(child, 'close')];
  child.on('message', ({ id, result, error, ...message }) => {
    if (id === undefined) told.push(message.told);
    else if (error) calls.get(id).reject(Object.assign(new Error(), error));
    else calls.get(id).resolve(result);
  });
  const run = (work, argument) =>
    new Promise((resolve, reject) => {
      const id = calls.size;
      calls.set(id, { resolve, reject });
      child.send({ id, source: String(work), argument });
      void ended.then(() => reject(new Error('The process has ended.')));
    });
  const kill = () => (child.kill('SIGKILL'), ended);
  t.after(kill);
  return { child, run, told, ended, kill };
}

export async function openInProcess(t, file) {
  const other = startProcess(t);
  await other.run(async (tools, file) => {
    const collections = { tallies: { merge: { count: tools.counter() } } };
    tools.db = await tools.open('office', { storage: tools.sqlite(file), collections });
  }, file);
  return other;
}
