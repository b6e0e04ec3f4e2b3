// Does one thing with a large file. It is a shared worker, since the driver of a page keeps a copy of all its traffic.
let memory;
const instantiate = WebAssembly.instantiateStreaming;
WebAssembly.instantiateStreaming = async (...args) => {
  const result = await instantiate(...args);
  ({ memory } = result.instance.exports);
  return result;
};

let db, files;

const STEPS = {
  async store({ owner, file }) {
    if (owner === 'item') await files.create({ _id: 'a' });
    await files.putAttachment('a', 'f', file);
  },
  read: () => files.getAttachment('a', 'f'),
  push: ({ url }) => db.push(url),
  pull: ({ url }) => db.pull(url),
  async export({ sink }) {
    for await (const body of db.export()) await fetch(sink, { method: 'POST', mode: 'no-cors', body });
  },
  import: ({ file }) => db.import(file),
};

const COMMANDS = {
  async open({ owner, step }) {
    const { open } = await import('/settee/index.js');
    db = await open(`${owner}-${['pull', 'import'].includes(step) ? step : 'store'}`);
    files = owner === 'item' ? db.collection('items') : db;
  },
  async perform(task) {
    const [start, timer] = [performance.now(), task.collects && setInterval(globalThis.gc, 100)];
    await STEPS[task.step](task);
    clearInterval(timer);
    return { time: performance.now() - start, wasm: memory.buffer.byteLength / 1e6 };
  },
  async hash() {
    const bytes = await (await files.getAttachment('a', 'f')).arrayBuffer();
    return [...new Uint8Array(await crypto.subtle.digest('SHA-256', bytes))];
  },
};

globalThis.onconnect = ({ ports: [port] }) => {
  port.onmessage = ({ data: [command, task] }) =>
    COMMANDS[command](task).then(
      (result) => port.postMessage({ result }),
      (error) => port.postMessage({ error: String(error) }),
    );
};
