#!/usr/bin/env node
import { parseArgs } from 'node:util';
import { serve } from './serve/server.js';

const USAGE = `Usage: settee serve [--port 5984]

  serve   Runs a sync server for development, on this machine only. It keeps nothing.`;

async function runServer(args: string[]): Promise<void> {
  const { port = '5984' } = parseArgs({ args, options: { port: { type: 'string', short: 'p' } } }).values;
  if (!/^\d+$/.test(port) || Number(port) > 65535)
    throw new Error(`The port must be a number up to 65535, not "${port}".`);
  const { url } = await serve({ port: Number(port) }).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'EADDRINUSE'
      ? new Error(`Port ${port} is in use. Choose another with --port.`)
      : error;
  });
  console.log(`Settee's development server is at ${url}. Sync with ${url}/any-name.`);
  console.log(
    'It keeps nothing: all data is in memory, and is gone when it stops. Use CouchDB in production.',
  );
}

const commands = new Map([['serve', runServer]]);
const [name = '', ...args] = process.argv.slice(2);
const command = commands.get(name);
if ([name, ...args].some((arg) => arg === '--help' || arg === '-h')) {
  console.log(USAGE);
} else {
  await (command?.(args) ?? Promise.reject(new Error(USAGE))).catch((error: Error) => {
    console.error(error.message);
    process.exitCode = 1;
  });
}
