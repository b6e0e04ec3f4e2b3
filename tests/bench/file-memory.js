// The peak memory of each thing that is done with a 100 MB file, each in a browser that has just started.
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createWriteStream, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { exposeWasmMemory } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';

export const FILE_STEPS = ['store', 'read', 'push', 'pull', 'export', 'import'];
const SIZE = 100e6;

/** Runs in a page, which has the chosen file in its input. The app's own buffers stay small. */
async function perform({ step, owner, url, sink }) {
  const db = await window.bench.contender.settee.open(
    `${owner}-${['pull', 'import'].includes(step) ? step : 'store'}`,
  );
  const [file] = document.querySelector('input').files;
  const files = owner === 'item' ? db.collection('items') : db;
  const steps = {
    async store() {
      if (owner === 'item') await files.create({ _id: 'a' });
      await files.putAttachment('a', 'f', file);
    },
    read: () => files.getAttachment('a', 'f'),
    push: () => db.push(url),
    pull: () => db.pull(url),
    async export() {
      for await (const body of db.export()) await fetch(sink, { method: 'POST', mode: 'no-cors', body });
    },
    import: () => db.import(file),
  };
  await window.begin();
  const start = performance.now();
  await steps[step]();
  const figures = { time: performance.now() - start, wasm: window.wasmMemory.buffer.byteLength / 1e6 };
  figures.page = await window.peak();
  const bytes = await (await files.getAttachment('a', 'f')).arrayBuffer();
  return { ...figures, hash: [...new Uint8Array(await crypto.subtle.digest('SHA-256', bytes))] };
}

/** Linux keeps the peak of a process's resident memory, and starts it anew on request. */
async function watchRenderers(profile, page) {
  const session = await profile.context.browser().newBrowserCDPSession();
  const { processInfo } = await session.send('SystemInfo.getProcessInfo');
  const ids = processInfo.filter(({ type }) => type === 'renderer').map(({ id }) => id);
  const peaks = () =>
    ids.map((id) => /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${id}/status`, 'utf8'))[1] * 1024);
  const isLinux = process.platform === 'linux';
  let before;
  await page.exposeFunction('begin', () => {
    if (!isLinux) return;
    for (const id of ids) writeFileSync(`/proc/${id}/clear_refs`, '5');
    before = peaks();
  });
  await page.exposeFunction('peak', () =>
    isLinux ? Math.max(...peaks().map((peak, index) => peak - before[index])) / 1e6 : NaN,
  );
}

/** Appends what it is sent to a file. */
async function startSink(context, path) {
  const server = createServer((request, response) =>
    pipeline(request, createWriteStream(path, { flags: 'a' })).then(() => response.end()),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  context.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

export async function fileMemory({ context, profile, site }) {
  const [bytes, original, results] = [randomBytes(SIZE), join(profile.folder, 'file'), {}];
  const expected = createHash('sha256').update(bytes).digest();
  writeFileSync(original, bytes);
  for (const owner of ['item', 'document']) {
    const backup = join(profile.folder, `${owner}.jsonl`);
    const [{ url }, sink] = [await createDatabase(context), await startSink(context, backup)];
    for (const step of FILE_STEPS) {
      await profile.restart();
      await profile.context.addInitScript(exposeWasmMemory);
      const page = await profile.open(site);
      await page.waitForFunction(() => window.bench);
      await page.evaluate(() =>
        document.body.append(Object.assign(document.createElement('input'), { type: 'file' })),
      );
      await page.setInputFiles('input', step === 'import' ? backup : original);
      await watchRenderers(profile, page);
      const { hash, time, ...memory } = await page.evaluate(perform, { step, owner, url, sink });
      if (!expected.equals(Buffer.from(hash))) throw new Error(`Wrong result for the ${step}`);
      results[`${owner} ${step}`] = time;
      for (const [name, value] of Object.entries(memory)) results[`${owner} ${step} ${name}`] = value;
    }
  }
  return results;
}
