// npm run bench -- [--trace FILE] [--typed FILE] [--baseline FOLDER] [--suites a,b] [--only CONTENDER] [--samples N] [--write]
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { build } from './lib/build.js';
import { CouchDB } from './lib/couchdb.js';
import { root } from './lib/process.js';
import { ensurePackages } from './lib/tools.js';

const text = (value) => ({ type: 'string', default: value });
const options = {
  trace: text(''),
  typed: text(''),
  baseline: text(''),
  suites: text(
    'store,visit,cold,large,sync,items,records,trace,typing,text,handle,reopening,backlog,sizes,files,liveFiles,search,activity,yjs,lists,encryption,endToEnd,node,restart,strain,million',
  ),
  only: text(''),
  samples: text('5'),
  write: { type: 'boolean' },
};
const { values } = parseArgs({ options });
const suites = values.suites.split(',').filter((suite) => suite !== 'trace' || values.trace);
if (!values.trace || !values.typed)
  console.log(
    'An editing trace is left out. Give the files with --trace and --typed; docs/reference/performance.md says where they are from.',
  );

build();
const folder = join(root, 'tests/bench');
ensurePackages(folder);
const couch = process.env.COUCH_URL ? undefined : await CouchDB.start();
process.env.COUCH_URL ??= couch.url;
try {
  const { runBenchmark } = await import('../tests/bench/run.js');
  await runBenchmark({ ...values, suites, samples: Number(values.samples) });
} finally {
  await couch?.stop();
}
