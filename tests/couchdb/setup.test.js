import assert from 'node:assert/strict';
import { test } from 'node:test';
import { validator } from 'settee/validator';
import { Profile, startSite } from '../support/browser.js';
import { runCommand } from '../support/cli.js';
import { RemoteDatabase, createDatabase, createUser, request, uniqueName } from '../support/couch.js';
import { NO_CORS, loginOf, ownServer } from '../support/deployment.js';
import { device, fixture } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const server = ownServer();
const APP = 'https://app.example.org';
const setup = (couch, ...args) =>
  runCommand(['setup', couch.bareUrl, ...args], { SETTEE_AUTH: 'admin:admin' });
const absentDatabase = () => new RemoteDatabase(`${server.url}/${uniqueName('db')}`);
const installed = async (couch) => (await couch.get('_design/settee')).validate_doc_update;

async function stateOf(couch) {
  const read = async (path) => (await request('GET', `${couch.url}/${path}`)).body;
  return [await server.config(), await read('_security'), await read('_all_docs')];
}

async function assertRefused(couch, expected, run) {
  const before = await stateOf(couch);
  const { code, stderr } = await run();
  assert.deepEqual([code, await stateOf(couch)], [1, before]);
  assert.match(stderr, expected);
}

test('one command makes a fresh server fit for an app, and a second changes nothing', async (t) => {
  await server.configure(NO_CORS);
  const [couch, al, stranger] = [
    absentDatabase(),
    await createUser(t, [], server.url),
    await createUser(t, [], server.url),
  ];
  const args = ['--member', al.username, '--member', 'typo', '--role', 'staff', '--origin', `${APP}/`];
  const before = await stateOf(couch);
  const rehearsal = await setup(couch, ...args, '--dry-run');
  assert.deepEqual([rehearsal.code, await stateOf(couch)], [0, before]);
  assert.match(
    rehearsal.stdout,
    /1\. Create .*\n.*2\. Install the validator.*\n.*3\. Let the users .*role "staff"[^]*enable_cors = true.*\nNote: .* no user "typo"/,
  );

  const { code, stdout } = await setup(couch, ...args);
  assert.deepEqual([code, stdout.split('\n').slice(0, -2)], [0, rehearsal.stdout.split('\n').slice(0, -2)]);
  assert.deepEqual((await server.config()).cors, { origins: APP, max_age: '7200' });
  const db = await device(t);
  await db.collection('notes').createMany([{}, { _scope: 'north' }]);
  assert.deepEqual(await db.push(couch.bareUrl, { auth: al }), { pulled: 0, pushed: 1, refused: 1 });
  await assert.rejects(db.pull(couch.bareUrl, { auth: stranger }), { name: 'forbidden' });
  assert.equal((await runCommand(['doctor', couch.bareUrl, '--origin', APP], loginOf(al))).code, 0);

  const after = await stateOf(couch);
  assert.match((await setup(couch, ...args)).stdout, /nothing to change/);
  assert.deepEqual(await stateOf(couch), after);
});

test('it keeps the members, admins and rules that are there, and updates an earlier validator', async (t) => {
  const couch = await createDatabase(t, '', server.url);
  const [admins, views] = [{ names: ['boss'] }, { all: { map: 'function (doc) {}' } }];
  await couch.ask('PUT', '_security', { admins, members: { names: ['al'], roles: ['staff'] }, note: 1 });
  await couch.put({ ...fixture('validator-0.1.0.json'), views });
  assert.match(
    (await setup(couch, '--member', 'bo')).stdout,
    /Update the validator, and keep its rules: dense = true\./,
  );
  assert.deepEqual(await couch.ask('GET', '_security'), {
    admins,
    members: { names: ['al', 'bo'], roles: ['staff'] },
    note: 1,
  });
  assert.deepEqual((await couch.get('_design/settee')).views, views);
  assert.equal(
    await installed(couch),
    validator({ sharedScopes: ['team'], eraseRole: 'officer' }).validate_doc_update,
  );

  assert.match(
    (await setup(couch, '--no-shared-scope', '--no-dense')).stdout,
    /sharedScopes = \[\] \(was \["team"\]\)/,
  );
  assert.equal(
    await installed(couch),
    validator({ sharedScopes: [], eraseRole: 'officer', dense: false }).validate_doc_update,
  );

  await couch.edit('_design/settee', {
    validate_doc_update: (await installed(couch)).replace(
      'if (!id) return;',
      'if (!id) throw { forbidden: "No." };',
    ),
  });
  await assertRefused(couch, /was edited/, () => setup(couch, '--member', 'cy'));
  assert.match((await setup(couch, '--no-validator')).stdout, /nothing to change/);
  await setup(couch, '--replace-validator');
  assert.equal(
    await installed(couch),
    validator({ sharedScopes: [], eraseRole: 'officer', dense: false }).validate_doc_update,
  );
});

test("an update does not let dense packs past a validator of the app's own", async (t) => {
  const couch = await createDatabase(t, '', server.url);
  await couch.put(fixture('validator-0.1.0.json'));
  await couch.validate('function () {}');
  assert.match((await setup(couch)).stdout, /keep its rules: dense = false\.\nNote: .*--dense/);
  assert.match((await setup(couch, '--dense')).stdout, /dense = true \(was false\)/);
});

test('a browser agrees with `doctor` before and after `setup`', async (t) => {
  await server.configure(NO_CORS);
  const [couch, auth, site] = [absentDatabase(), await createUser(t, [], server.url), await startSite(t)];
  const page = await (await Profile.launch(t)).open(site);
  const verdicts = async () => [
    (await runCommand(['doctor', couch.bareUrl, '--origin', site], loginOf(auth))).code,
    await page.evaluate(
      async ([url, auth]) => {
        const db = await window.settee.open('notes', { storage: 'memory' });
        await db.collection('notes').create({});
        return db.syncOnce(url, { auth }).then(
          ({ pushed }) => pushed,
          ({ name }) => name,
        );
      },
      [couch.bareUrl, auth],
    ),
  ];
  await setup(couch, '--member', auth.username);
  assert.deepEqual(await verdicts(), [1, 'cors_error']);
  await setup(couch, '--origin', site);
  assert.deepEqual(await verdicts(), [0, 1]);
});

test('a new database is closed even where new ones are public, and an open one is pointed out', async (t) => {
  await server.configure({ 'couchdb/default_security': 'everyone' });
  t.after(() => server.configure({ 'couchdb/default_security': null }));
  const [fresh, open] = [absentDatabase(), await createDatabase(t, '', server.url)];
  assert.match((await setup(fresh)).stdout, /Only admins can use/);
  assert.equal((await request('GET', fresh.bareUrl)).status, 401);
  assert.match((await setup(open)).stdout, /Anyone can read/);
  assert.match((await setup(open, '--role', 'staff')).stdout, /closes it to all others/);
  assert.equal((await request('GET', open.bareUrl)).status, 401);
});

test('CORS gains only what was asked for', async (t) => {
  const couch = await createDatabase(t, '', server.url);
  const cors = async () => (await server.config()).cors;
  await server.configure({
    ...NO_CORS,
    'cors/origins': '*',
    'cors/methods': 'GET, HEAD',
    'cors:db.example.org/origins': '*',
  });
  await assertRefused(couch, /would also turn on the section \[cors:db\.example\.org\]/, () =>
    setup(couch, '--origin', APP),
  );
  await server.configure({ 'cors:db.example.org/origins': null });
  assert.match((await setup(couch, '--origin', APP)).stdout, /That drops \*/);
  assert.deepEqual(await cors(), { origins: APP, methods: 'GET, HEAD, PUT, POST', max_age: '7200' });

  const { stdout } = await setup(
    couch,
    '--origin',
    'capacitor://localhost',
    '--cookies',
    '--header',
    'X-Team',
  );
  assert.match(stdout, /Pages of https:\/\/app\.example\.org may then send cookies too/);
  assert.deepEqual(
    [(await cors()).origins, (await cors()).credentials],
    [`${APP}, capacitor://localhost`, 'true'],
  );
  assert.match((await cors()).headers, /authorization, .*if-match, .*x-team$/);

  await server.configure({ 'cors/origins': '*', 'cors/credentials': null });
  await assertRefused(couch, /any site act as your users/, () => setup(couch, '--origin', APP, '--cookies'));
});

test('what it cannot finish, it does not begin', async (t) => {
  const [couch, al] = [await createDatabase(t, '', server.url), await createUser(t, [], server.url)];
  const as =
    (login, url, ...args) =>
    () =>
      runCommand(['setup', url, ...args], login);
  await couch.allow(al);
  await assertRefused(couch, /Only an admin/, as({}, couch.bareUrl));
  await assertRefused(couch, /Only an admin/, as(loginOf(al), couch.bareUrl));
  await couch.ask('PUT', '_security', { admins: { names: [al.username] }, members: { roles: ['staff'] } });
  await assertRefused(couch, /can change CORS/, as(loginOf(al), couch.bareUrl, '--origin', APP));
  await assertRefused(couch, /no wildcard/, as({}, couch.url, '--origin', '*'));
  await assertRefused(couch, /no wildcard/, as({}, couch.url, '--origin', `${APP},https://b.example.org`));
  await assertRefused(
    couch,
    /must end in a database's name/,
    as({}, `${server.url}/_users`, '--member', 'al'),
  );
  const proxy = await Proxy.start(t, couch);
  proxy.fail('_node', { status: 403 }, Infinity);
  await assertRefused(couch, /Could not read the configuration/, as({}, proxy.url, '--origin', APP));
  assert.equal((await as(loginOf(al), couch.bareUrl, '--member', 'bo')()).code, 0);
});

test('a run that fails half way has let nobody in unchecked, and the next one finishes', async (t) => {
  const proxy = await Proxy.start(t, absentDatabase());
  proxy.fail('_design', 'lose-request');
  const { code, stderr } = await setup(proxy, '--member', 'al');
  assert.deepEqual(
    [code, (await proxy.database.ask('GET', '_security')).members],
    [1, { roles: ['_admin'] }],
  );
  assert.match(stderr, /Step 2 failed/);
  assert.match(
    (await setup(proxy, '--member', 'al')).stdout,
    /1\. Install the validator[^]*2\. Let the user "al"[^]*Done/,
  );
});
