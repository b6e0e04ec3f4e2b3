// Several CouchDB servers on loopback, as a cluster or as masters that replicate to each other.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { CouchDB, freePort } from '../../scripts/lib/couchdb.js';
import { ensureCouchDB } from '../../scripts/lib/tools.js';
import { RemoteDatabase, ask } from '../support/couch.js';
import { eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

async function start(t, options) {
  const server = await CouchDB.start(options);
  t.after(() => server.stop());
  return server;
}

/** Erlang nodes find one another through this daemon. */
async function startPortMapper(t) {
  const prefix = ensureCouchDB();
  const home = join(prefix, 'lib/couchdb');
  const program = readdirSync(home)
    .map((folder) => join(home, folder, 'bin/epmd'))
    .find(existsSync);
  const env = { ERL_EPMD_ADDRESS: '127.0.0.1', ERL_EPMD_PORT: String(await freePort()) };
  const daemon = spawn(program, { env, stdio: 'ignore' });
  t.after(() => daemon.kill());
  return env;
}

/** Three nodes, each with a copy of every shard of the named databases. */
export async function startCluster(t, databases = ['shared']) {
  const [env, cookie, nodes] = [await startPortMapper(t), randomBytes(12).toString('hex'), []];
  for (const name of ['n1', 'n2', 'n3']) {
    const node = [
      `-name ${name}@127.0.0.1`,
      `-setcookie c${cookie}`,
      '-start_epmd false',
      '-kernel inet_dist_use_interface {127,0,0,1}',
    ];
    nodes.push(await start(t, { node, env }));
  }
  for (const name of ['n2', 'n3'])
    await ask('PUT', `${nodes[0].url}/_node/_local/_nodes/${name}@127.0.0.1`, {});
  const isJoined = async (node) =>
    Object.values(await ask('GET', `${node.url}/_membership`)).every((members) => members.length === 3);
  for (const node of nodes) await eventually(() => isJoined(node));
  for (const name of databases) {
    await ask('PUT', `${nodes[0].url}/${name}?n=3`);
    for (const node of nodes) await eventually(() => ask('GET', `${node.url}/${name}`).catch(() => false));
  }
  return nodes;
}

/** The URL of a database behind a balancer, which gives each request to the next of the nodes that `healthy` lists. */
export async function startBalancer(t, healthy, name) {
  let turn = 0;
  const next = () => new RemoteDatabase(`${healthy()[turn++ % healthy().length].url}/${name}`);
  const proxy = await Proxy.start(t, next());
  proxy.fault = () => void ([proxy.database, proxy.requests] = [next(), []]);
  return proxy.url;
}

/** Two separate servers, with CouchDB's own replicator copying `shared` each way. */
export async function startMasters(t) {
  const ini =
    '[replicator]\ninterval = 1000\nmin_backoff_penalty_sec = 1\nmax_backoff_penalty_sec = 2\nstartup_jitter = 100\n';
  const servers = [await start(t, { ini }), await start(t, { ini })];
  for (const server of servers) await ask('PUT', `${server.url}/shared`);
  for (const [source, target] of [servers, servers.toReversed()]) {
    await eventually(() =>
      ask('PUT', `${target.url}/_replicator/pull`, {
        source: `${source.url}/shared`,
        target: `${target.url}/shared`,
        continuous: true,
      }).catch(() => false),
    );
  }
  return servers;
}
