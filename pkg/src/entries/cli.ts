#!/usr/bin/env node
import { type ParseArgsConfig, parseArgs } from 'node:util';
import type { ServerOptions } from '../couch/client.js';
import { isFatal } from '../couch/retry.js';
import type { SetAside } from '../patterns/follow/checkpoint.js';
import { publish, publishOnce } from '../patterns/publish.js';
import { serve } from '../serve/server.js';

const USAGE = `Usage: settee serve [--port 5984]
       settee publish SOURCE TARGET [options]

  serve     Runs a sync server for development, on this machine only. It keeps nothing.
  publish   Keeps the database at the URL TARGET filled with SOURCE's merged items, as plain documents.
    --once             Ends when it has caught up
    --rebuild          First publishes everything again, and deletes what no longer belongs
    --collection NAME  Only this collection; may be repeated
    --scope NAME       Only this scope; may be repeated
    --documents        Also publishes plain documents
    --events           Also publishes each item's events
    --name NAME        Keeps publications into one target apart

To keep a password out of the list of processes, set SETTEE_SOURCE_AUTH or SETTEE_TARGET_AUTH to NAME:PASSWORD.`;

/** The parser's own errors quote the argument, which may be a URL with a password. */
function parse<Config extends ParseArgsConfig>(config: Config): ReturnType<typeof parseArgs<Config>> {
  try {
    return parseArgs(config);
  } catch {
    throw new Error(`An argument is unknown, or lacks its value.\n\n${USAGE}`);
  }
}

async function runServer(args: string[]): Promise<void> {
  const { port = '5984' } = parse({ args, options: { port: { type: 'string', short: 'p' } } }).values;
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

function loginFrom(variable: string): ServerOptions {
  const text = process.env[variable];
  if (!text) return {};
  const colon = text.indexOf(':');
  if (colon < 0) throw new Error(`${variable} must be NAME:PASSWORD.`);
  return { auth: { username: text.slice(0, colon), password: text.slice(colon + 1) } };
}

function reportSetAside({ error, collection, scope, id }: SetAside): void {
  console.error(`Set aside: ${JSON.stringify({ collection, scope, id, error })}`);
}

async function runPublisher(args: string[]): Promise<void> {
  const [flag, names] = [{ type: 'boolean' }, { type: 'string', multiple: true }] as const;
  const { values, positionals } = parse({
    args,
    allowPositionals: true,
    options: {
      once: flag,
      rebuild: flag,
      documents: flag,
      events: flag,
      collection: names,
      scope: names,
      name: { type: 'string' },
    },
  });
  const [source, target] = positionals;
  if (!source || !target || positionals.length > 2) throw new Error(USAGE);
  const { once, rebuild, collection, scope, ...rest } = values;
  const options = {
    ...rest,
    collections: collection,
    scopes: scope,
    source: loginFrom('SETTEE_SOURCE_AUTH'),
    target: loginFrom('SETTEE_TARGET_AUTH'),
  };
  // The first pass does not retry, so that a wrong URL or password ends the command.
  const { setAside } = await publishOnce(source, target, { ...options, rebuild });
  setAside.forEach(reportSetAside);
  if (once) {
    if (setAside.length > 0)
      throw new Error(`${setAside.length} could not be published. The rest are up to date.`);
    return console.log('The target is up to date.');
  }
  const onError = (error: Error) => {
    console.error(`${error.name}: ${error.message}`);
    if (isFatal(error)) process.exitCode = 1;
  };
  const publisher = publish(source, target, { ...options, onError, onSetAside: reportSetAside });
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void publisher.stop());
  console.log('The target is up to date. Following the source.');
}

const commands = new Map([
  ['serve', runServer],
  ['publish', runPublisher],
]);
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
