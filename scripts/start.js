// npm start [-- --quick] [-- --port 8080]: builds, then serves the demo until interrupted.
import { parseArgs } from 'node:util';
import { build } from './lib/build.js';
import { fail } from './lib/process.js';

const USAGE = 'Usage: npm start -- [--quick] [--port 8080]';

function readOptions() {
  try {
    const options = { quick: { type: 'boolean' }, port: { type: 'string', default: '8080' } };
    return parseArgs({ options }).values;
  } catch (error) {
    fail(`${error.message}\n${USAGE}`);
  }
}

const { quick, port } = readOptions();
if (!/^\d+$/.test(port) || Number(port) > 65535)
  fail(`The port must be a number up to 65535, not "${port}".`);
build({ quick });

// These import what the build has just installed and made.
const { buildDemo } = await import('./lib/demo-build.js');
const { serveDemo } = await import('./lib/demo-server.js');
const demo = await serveDemo({
  folder: await buildDemo(),
  port: Number(port),
  couchUrl: process.env.COUCH_URL,
}).catch((error) =>
  fail(
    error.code === 'EADDRINUSE'
      ? `Port ${port} is in use. Choose another: npm start -- --port ${Number(port) + 1}`
      : error.message,
  ),
);

console.log(`\nPlayground   ${demo.url}/\nField notes  ${demo.url}/notes/\n\n${demo.description}`);
