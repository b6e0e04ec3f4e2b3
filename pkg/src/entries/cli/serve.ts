import { resolve } from 'node:path';
import { serve } from '../../serve/server.js';
import { defineCommand } from './command.js';
import { print } from './output.js';

export const serveCommand = defineCommand({
  name: 'serve',
  operands: [],
  summary: 'Runs a sync server for development, on this machine only.',
  options: {
    port: { value: 'NUMBER', short: 'p', help: 'The port to listen on. The default is 5984' },
    dir: { value: 'FOLDER', help: 'Keeps the data in this folder, and not in memory. It needs Node 22.13' },
  },
  async run(_, { port = '5984', dir }) {
    if (!/^\d+$/.test(port) || Number(port) > 65535)
      throw new Error('The port must be a number up to 65535.');
    const server = await serve({ port: Number(port), dir }).catch((error: NodeJS.ErrnoException) => {
      throw error.code === 'EADDRINUSE'
        ? new Error(`Port ${port} is in use. Choose another with --port.`)
        : error;
    });
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void server.close());
    print(`Settee's development server is at ${server.url}. Sync with ${server.url}/any-name.`);
    const keeping = dir
      ? `It keeps its data in ${resolve(dir)}.`
      : 'It keeps nothing: without --dir, all data is gone when it stops.';
    print(`${keeping} Use CouchDB in production.`);
  },
});
