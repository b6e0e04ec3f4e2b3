import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { jobs, work } from 'settee/jobs';
import { createDatabase } from '../support/couch.js';
import { device, devices, eventually, seeded } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

async function setUp(t) {
  const [couch, db] = [await createDatabase(t), await device(t)];
  db.sync(couch.url);
  const start = (handler, options, url = couch.url) => {
    const worker = jobs(db).work(url, handler, options);
    t.after(() => worker.stop());
    return worker;
  };
  return { couch, db, queue: jobs(db), start };
}

test('jobs added offline are run by the workers whose selector they match, and results sync back', async (t) => {
  const [couch, db] = [await createDatabase(t), await device(t)];
  const queue = jobs(db);
  const added = [];
  for (const region of ['japan', 'chile', 'peru', 'mali']) added.push(await queue.add({ region }));
  await jobs(db, { queue: 'default:other' }).add({ region: 'japan' });
  const later = await queue.add({ region: 'japan' }, { runAt: new Date(Date.now() + 1e11) });
  assert.deepEqual(added[0], { id: added[0].id, data: { region: 'japan' }, state: 'waiting', attempts: 0 });

  const workers = [
    queue.work(couch.url, () => 'east', { selector: { region: 'japan' } }),
    work(couch.url, () => 'west', {
      selector: { $or: [{ region: 'chile' }, { $nor: [{ region: { $lt: 'p' } }] }] },
    }),
  ];
  db.sync(couch.url);
  const finished = await Promise.all(added.slice(0, 3).map(({ id }) => queue.finished(id)));
  await Promise.all(workers.map((worker) => worker.stop()));
  await db.syncOnce(couch.url);
  assert.deepEqual(
    finished.map(({ result }) => result),
    ['east', 'west', 'west'],
  );
  const waiting = await queue.all({ state: 'waiting' });
  assert.deepEqual(waiting.map(({ id }) => id).sort(), [added[3].id, later.id].sort());
  assert.equal((await jobs(db, { queue: 'default:other' }).all())[0].state, 'waiting');
});

test('a job that throws is retried after growing waits, fails, and can be revived', async (t) => {
  const { queue, start } = await setUp(t);
  const times = [];
  const handler = () => {
    if (times.push(Date.now()) <= 3) throw new TypeError('No route to https://al:secret@example.org/x');
    return 'at last';
  };
  start(handler, { attempts: 3, backoff: 100 });
  const { id } = await queue.add({});
  const { state, attempts, error } = await queue.finished(id);
  assert.deepEqual([state, attempts], ['failed', 3]);
  assert.deepEqual(error, { name: 'TypeError', message: 'No route to https://example.org/x' });
  assert.ok(times[1] - times[0] >= 99 && times[2] - times[1] >= 199, `ran at ${times}`);
  await queue.retry(id);
  assert.deepEqual(await queue.finished(id), { id, data: {}, state: 'done', attempts: 1, result: 'at last' });
});

test('a result that cannot be stored fails the job', async (t) => {
  const { couch, queue, start } = await setUp(t);
  await couch.validate('function (doc) { if (doc.result === "rude") throw { forbidden: "Be polite." }; }');
  start(({ isRude }) => (isRude ? 'rude' : { total: NaN }), { attempts: 1 });
  const errorOf = async (data) => (await queue.finished((await queue.add(data)).id)).error;
  assert.match((await errorOf({ isRude: true })).message, /Be polite/);
  assert.match((await errorOf({})).message, /result\.total is NaN/);
});

test('a lease is renewed for as long as the job runs, and stopping waits for the job', async (t) => {
  const { couch, queue, start } = await setUp(t);
  const { id } = await queue.add({});
  let runs = 0;
  const renewals = async () => parseInt((await couch.get(`job:default:${id}`))._rev) - 2;
  const handler = async () => (runs++, eventually(async () => (await renewals()) >= 4));
  const workers = [start(handler, { lease: 3000 }), start(handler, { lease: 3000 })];
  await eventually(() => runs);
  await Promise.all(workers.map((worker) => worker.stop()));
  const { state, attempts } = await couch.get(`job:default:${id}`);
  assert.deepEqual([state, attempts, runs], ['done', 1, 1]);
});

test('a worker that is cut off is told before another takes over, and its late result is dropped', async (t) => {
  const { couch, queue, start } = await setUp(t);
  const proxy = await Proxy.start(t, couch);
  const { id } = await queue.add({});
  let lease;
  const stranded = async (_, { signal }) => {
    [lease, proxy.fault] = [signal, () => 'lose-request'];
    await queue.finished(id);
    proxy.fault = () => undefined;
    return 'late';
  };
  const first = start(stranded, { lease: 1000 }, proxy.url);
  await eventually(() => lease);
  start(() => ({ wasTold: lease.aborted }));
  await queue.finished(id);
  await first.stop();
  assert.deepEqual((await couch.get(`job:default:${id}`)).result, { wasTold: true });
});

test('lost replies and a dead server neither repeat a job nor lose its result', async (t) => {
  const { couch, queue, start } = await setUp(t);
  const proxy = await Proxy.start(t, couch);
  const faults = ['lose-reply', undefined, undefined, 'lose-request', 'lose-reply'];
  let feeds = 0;
  proxy.fault = ({ endpoint }) =>
    endpoint === '_bulk_docs' ? faults.shift() : endpoint === '_changes' && feeds++ === 0 && { status: 503 };
  const errors = [];
  let runs = 0;
  start(() => ++runs, { onError: (error) => errors.push(error.name) }, proxy.url);
  const job = await queue.finished((await queue.add({})).id);
  assert.deepEqual([job.result, job.attempts, runs, faults], [1, 1, 1, []]);
  assert.deepEqual(errors.slice(0, 3), ['server_error', 'unreachable', 'unreachable']);
});

test('a claim that a cluster answers with 202 does not run, and waits out its lease', async (t) => {
  const { couch, queue, start } = await setUp(t);
  const proxy = await Proxy.start(t, couch);
  proxy.fail('_bulk_docs', { status: 202, rewrite: (text) => text });
  const attempts = [];
  start((_, { attempt }) => void attempts.push(attempt), { lease: 1000 }, proxy.url);
  assert.equal((await queue.finished((await queue.add({})).id)).state, 'done');
  assert.ok(attempts[0] > 1);
});

test('a job that keeps killing its workers fails, and a malformed one harms no worker', async (t) => {
  const { db, queue, start } = await setUp(t);
  const job = { type: 'job', queue: 'default', state: 'running' };
  await db.put({ ...job, _id: 'job:default:deadly', attempts: 10, lapses: 9, lease: { duration: 100 } });
  await db.put({ ...job, _id: 'job:default:odd', state: 'waiting', attempts: 'x', lease: 7, runAt: {} });
  start(() => 'ran');
  assert.equal((await queue.finished('deadly')).error.name, 'timeout');
  assert.equal((await queue.finished('odd')).result, 'ran');
});

test('a job that two devices add under one id is one job, and removing it leaves no branch to run', async (t) => {
  const [couch, [al, bo]] = [await createDatabase(t), await devices(t, 2)];
  for (const db of [al, bo]) {
    await jobs(db).add({ day: 1 }, { id: 'same' });
    await jobs(db).add({ byAl: db === al }, { id: 'differing' });
  }
  for (const db of [al, bo, al]) await db.syncOnce(couch.url);
  assert.deepEqual((await jobs(al).add({ day: 2 }, { id: 'same' })).data, { day: 1 });
  assert.deepEqual(
    (await couch.documents()).map((doc) => doc._conflicts?.length),
    [1, undefined],
  );
  const waiting = assert.rejects(jobs(al).finished('differing'), { name: 'not_found' });
  await jobs(al).remove('differing');
  await al.push(couch.url);
  assert.deepEqual(await couch.ids(), ['job:default:same']);
  await waiting;
});

test('bad input has a named error', async (t) => {
  const { couch, db, queue, start } = await setUp(t);
  await assert.rejects(queue.add('text'), { name: 'bad_request' });
  await assert.rejects(queue.add({ n: 1n }), { name: 'invalid_value', message: /data\.n/ });
  await assert.rejects(queue.add({}, { runAt: 'soon' }), { name: 'bad_request' });
  await assert.rejects(queue.retry('absent'), { name: 'not_found' });
  assert.throws(() => jobs(couch.url), { name: 'bad_request' });
  assert.throws(() => queue.work(couch.url), { name: 'bad_request' });
  assert.throws(() => start(() => {}, { lease: 0 }), { name: 'bad_request', message: /lease/ });
  const worker = start(() => {}, { selector: { n: { $nonsense: 1 } } });
  assert.equal((await eventually(() => worker.error)).name, 'bad_request');
  const waiting = queue.finished((await queue.add({})).id);
  await Promise.all([assert.rejects(waiting, { name: 'database_closed' }), db.close()]);
});

test('eight workers that are killed at random complete 200 jobs, and repeat one only after its lease', async (t) => {
  const seed = Number(process.env.SEED ?? 1);
  t.diagnostic(`seed ${seed}`);
  const [random, lease] = [seeded(seed), 1500];
  const { couch, queue } = await setUp(t);
  const [starts, workers, exits] = [[], new Set(), []];
  const victims = new Set(Array.from({ length: 12 }, () => random.below(200)));
  let isOver = false;
  const hire = () => {
    const worker = spawn(
      process.execPath,
      [fileURLToPath(new URL('../support/job-worker.js', import.meta.url))],
      {
        env: { ...process.env, JOBS_URL: couch.url, LEASE: lease },
        stdio: ['ignore', 'pipe', 'inherit'],
      },
    );
    workers.add(worker);
    exits.push(once(worker, 'close'));
    createInterface(worker.stdout).on('line', (line) => {
      if (!victims.has(starts.push(JSON.parse(line))) || isOver || !workers.delete(worker)) return;
      worker.kill('SIGKILL');
      hire();
    });
  };
  const dismissAll = () => ((isOver = true), workers.forEach((worker) => worker.kill('SIGKILL')));
  t.after(dismissAll);
  for (let index = 0; index < 8; index++) hire();
  const added = await Promise.all(Array.from({ length: 200 }, (_, number) => queue.add({ number })));
  await eventually(async () => (await queue.all({ state: 'done' })).length === 200, 300_000);
  dismissAll();
  await Promise.all(exits);

  let repeats = 0;
  for (const { id, data } of added) {
    const job = await couch.get(`job:default:${id}`, 'conflicts=true');
    const runs = starts.filter((start) => start.id === id).sort((a, b) => a.attempt - b.attempt);
    assert.deepEqual([job.result, job._conflicts], [data.number * 2, undefined]);
    assert.equal(new Set(runs.map((run) => run.attempt)).size, runs.length, 'one claim ran twice');
    assert.equal(job.attempts, 1 + (job.lapses ?? 0));
    for (let index = 1; index < runs.length; index++)
      assert.ok(runs[index].startedAt - runs[index - 1].claimedAt >= lease, `${id} ran early`);
    repeats += runs.length - 1;
  }
  assert.ok(repeats > 0, 'no kill hit a running job');
});
