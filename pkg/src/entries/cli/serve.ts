import { serve } from '../../serve/server.js';
import { defineCommand } from './command.js';
import { print } from './output.js';

export const serveCommand = defineCommand({
  name: 'serve',
  operands: [],
  summary: 'Runs a sync server for development, on this machine only.',
  options: {
    port: { value: 'NUMBER', short: 'p', help: 'The port to listen on. The default is 5984' },
  },
  async run(_, { port = '5984' }) {
    if (!/^\d+$/.test(port) || Number(port) > 65535)
      throw new Error('The port must be a number up to 65535.');
    const { url } = await serve({ port: Number(port) }).catch((error: NodeJS.ErrnoException) => {
      throw error.code === 'EADDRINUSE'
        ? new Error(`Port ${port} is in use. Choose another with --port.`)
        : error;
    });
    print(`Settee's development server is at ${url}. Sync with ${url}/any-name.`);
    print('It keeps nothing: all data is in memory, and is gone when it stops. Use CouchDB in production.');
  },
});
