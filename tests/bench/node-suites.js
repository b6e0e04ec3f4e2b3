// The suite that sets Settee on SQLite beside PouchDB on LevelDB, and the rows of its tables. Each step is a new process.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { ensureSqliteNode } from '../../scripts/lib/tools.js';
import { createDatabase } from '../support/couch.js';
import { temporaryFolder } from '../support/sqlite.js';
import { documents } from './data.js';

const COUNT = 10_000;
const RESTART_SIZES = { small: 1000, large: 100_000 };

async function step(workload, contender, path, ...args) {
  const program = fileURLToPath(new URL('node-workloads.js', import.meta.url));
  const request = JSON.stringify([workload, contender, path, ...args]);
  return JSON.parse((await promisify(execFile)(ensureSqliteNode(), [program, request])).stdout);
}

const newPath = () => join(temporaryFolder(), 'bench');

export const NODE_SUITES = {
  node: {
    contenders: ['Settee SQLite', 'PouchDB LevelDB'],
    samples: 3,
    isInNode: true,
    async prepare(context) {
      const remote = await createDatabase(context);
      for (let start = 0; start < COUNT; start += 2000) await remote.bulk(documents(start, 2000));
      return remote.url;
    },
    sample: async ({ name }, url) => ({
      ...(await step('insert', name, newPath(), COUNT)),
      ...(await step('pull', name, newPath(), COUNT, url)),
    }),
  },
  restart: {
    contenders: ['Settee SQLite'],
    isInNode: true,
    async prepare() {
      const paths = { small: newPath(), large: newPath() };
      for (const [size, path] of Object.entries(paths))
        await step('fill', 'Settee SQLite', path, RESTART_SIZES[size]);
      return paths;
    },
    async sample({ name }, paths) {
      const figures = {};
      for (const [size, path] of Object.entries(paths))
        for (const [figure, value] of Object.entries(await step('restart', name, path, RESTART_SIZES[size])))
          figures[`${size} ${figure}`] = value;
      return figures;
    },
  },
};

/** The figure, its label, and how many times faster than PouchDB it should be. */
export const NODE_RACES = [
  ['insert', 'Bulk insert, 10,000', 3],
  ['pull', 'First pull, 10,000', 3],
];

/** The figure, its label, and the most times that of the small file it should be. */
export const RESTART_FIGURES = [
  ['ready', 'From the import to an item, the counts and 50 rows of a view', 1.5],
  ['opened', 'The same, once the engine is loaded'],
];
