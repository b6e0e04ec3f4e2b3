// A worker process for tests to kill. It writes a line, at once, when each job starts.
import { writeSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { work } from 'settee/jobs';

let wroteAt;
const timing = (url, init) => {
  if (init.body?.includes('"lease"')) wroteAt = Date.now();
  return fetch(url, init);
};
const handler = async ({ number }, { id, attempt }) => {
  writeSync(1, `${JSON.stringify({ id, attempt, claimedAt: wroteAt, startedAt: Date.now() })}\n`);
  await setTimeout(60);
  return number * 2;
};
work(process.env.JOBS_URL, handler, { fetch: timing, lease: Number(process.env.LEASE) });
