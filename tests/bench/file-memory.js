// The peak memory of each thing that is done with a 100 MB file, each in a browser that has just started.
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createWriteStream, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { Profile, startSite } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';

export const FILE_STEPS = ['store', 'read', 'push', 'pull', 'export', 'import'];
const SIZE = 100e6;

/** Runs in a page, which has the chosen file in its input. */
function askWorker([command, task]) {
  const { port } = (window.worker ??= new SharedWorker('/file-worker.js', { type: 'module' }));
  port.postMessage([command, { ...task, file: document.querySelector('input').files[0] }]);
  return new Promise((resolve, reject) => {
    port.onmessage = ({ data }) => (data.error ? reject(new Error(data.error)) : resolve(data.result));
  });
}

/** Returns a function that gives how far, in MB, the peak resident memory of any page's process has risen since. */
async function watchRenderers(profile) {
  if (process.platform !== 'linux') return () => NaN;
  const session = await profile.context.browser().newBrowserCDPSession();
  const { processInfo } = await session.send('SystemInfo.getProcessInfo');
  const ids = processInfo.filter(({ type }) => type === 'renderer').map(({ id }) => id);
  const peakOf = (id) => /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${id}/status`, 'utf8'))[1] * 1024;
  // This starts the peak anew.
  for (const id of ids) writeFileSync(`/proc/${id}/clear_refs`, '5');
  const before = ids.map(peakOf);
  return () => Math.max(...ids.map((id, index) => peakOf(id) - before[index])) / 1e6;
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

/** With `collects`, garbage is collected all along, which shows what is in use and spoils the times. */
export async function fileMemory({ context }, collects) {
  const files = {
    '/': '<!doctype html><title>Files</title><input type="file">',
    '/file-worker.js': readFileSync(new URL('file-worker.js', import.meta.url)),
  };
  const site = await startSite(context, { files });
  const profile = await Profile.launch(context, { args: ['--js-flags=--expose-gc'] });
  const [bytes, original, results] = [randomBytes(SIZE), join(profile.folder, 'file'), {}];
  const expected = createHash('sha256').update(bytes).digest();
  writeFileSync(original, bytes);
  for (const owner of ['item', 'document']) {
    const backup = join(profile.folder, `${owner}.jsonl`);
    const [{ url }, sink] = [await createDatabase(context), await startSink(context, backup)];
    for (const step of FILE_STEPS) {
      await profile.restart();
      const page = await profile.open(site);
      const ask = (command) => page.evaluate(askWorker, [command, { step, owner, url, sink, collects }]);
      await page.setInputFiles('input', step === 'import' ? backup : original);
      await ask('open');
      const rise = await watchRenderers(profile);
      const measured = { ...(await ask('perform')), page: rise() };
      if (!expected.equals(Buffer.from(await ask('hash')))) throw new Error(`Wrong result for the ${step}`);
      const figures = collects ? { live: measured.page } : measured;
      for (const [name, value] of Object.entries(figures)) results[`${owner} ${step} ${name}`] = value;
    }
  }
  return results;
}
