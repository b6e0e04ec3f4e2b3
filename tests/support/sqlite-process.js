// Runs the functions that `startProcess` sends.
import * as settee from 'settee';
import { consume } from 'settee/consumer';
import { sqlite } from 'settee/sqlite';

const send = (message) => new Promise((resolve) => process.send(message, resolve));
const tools = { ...settee, consume, sqlite, tell: (told) => send({ told }) };

process.on('message', async ({ id, source, argument }) => {
  try {
    await send({ id, result: await (0, eval)(`(${source})`)(tools, argument) });
  } catch ({ name, message, stack }) {
    await send({ id, error: { name, message, stack } });
  }
});
process.on('disconnect', () => process.exit());
