// Starts a throwaway CouchDB on loopback.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { ensureCouchDB } from './tools.js';

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  server.close();
  return port;
}

function settings(folder, port, isClustered) {
  return `[couchdb]
single_node = ${!isClustered}
; The default of conda-forge's build, snappy, garbles repetitive documents.
file_compression = none
database_dir = ${folder}/data
view_index_dir = ${folder}/data
[chttpd]
bind_address = 127.0.0.1
port = ${port}
enable_cors = true
[cors]
origins = *
credentials = true
methods = GET, PUT, POST, HEAD, DELETE
headers = accept, authorization, content-type, origin, referer
[admins]
admin = admin
[log]
writer = file
file = ${folder}/couch.log
level = warning
`;
}

export class CouchDB {
  #process;

  /**
   * `node` holds the Erlang arguments of a cluster member. Without them the server has no node name, and so
   * opens no port but its own.
   */
  static async start({ port, node = [], ini = '', env = {} } = {}) {
    const server = new CouchDB();
    server.port = port ?? (await freePort());
    server.folder = mkdtempSync(join(tmpdir(), 'settee-couchdb-'));
    server.url = `http://admin:admin@127.0.0.1:${server.port}`;
    server.env = env;
    server.isClustered = node.length > 0;
    const quiet = ['-kernel error_logger silent', '-sasl sasl_error_logger false', '+Bd -noinput'];
    const noBusyWait = ['+sbwt none', '+sbwtdcpu none', '+sbwtdio none'];
    writeFileSync(join(server.folder, 'vm.args'), [...quiet, ...noBusyWait, ...node, ''].join('\n'));
    writeFileSync(
      join(server.folder, 'local.ini'),
      settings(server.folder, server.port, server.isClustered) + ini,
    );
    await server.resume();
    return server;
  }

  /** Starts the process on the data that it has. */
  async resume() {
    const prefix = ensureCouchDB();
    const env = {
      ...process.env,
      ...this.env,
      COUCHDB_ARGS_FILE: join(this.folder, 'vm.args'),
      COUCHDB_INI_FILES: `${prefix}/lib/couchdb/etc/default.ini ${this.folder}/local.ini`,
    };
    const child = spawn(join(prefix, 'bin/couchdb'), { env, cwd: this.folder, stdio: 'ignore' });
    const killOnExit = () => child.kill('SIGKILL');
    process.once('exit', killOnExit);
    child.once('exit', () => process.off('exit', killOnExit));
    this.#process = child;
    for (let tries = 0; tries < 600 && child.exitCode === null; tries++) {
      // A single node makes its system databases just after it starts to answer.
      const path = this.isClustered ? '_up' : '_users';
      const headers = { authorization: `Basic ${btoa('admin:admin')}` };
      const up = await fetch(`http://127.0.0.1:${this.port}/${path}`, { headers }).catch(() => undefined);
      if (up?.ok) return;
      await setTimeout(100);
    }
    throw new Error(
      `CouchDB did not start:\n${readFileSync(join(this.folder, 'couch.log'), { flag: 'a+' })}`,
    );
  }

  /** Ends the process without warning, and keeps its data. */
  async kill() {
    if (this.#process.kill('SIGKILL')) await once(this.#process, 'exit');
  }

  async stop() {
    await this.kill();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
