// Runs the suites with the contenders taking turns, and prints the medians.
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { root } from '../../scripts/lib/process.js';
import { Profile, exposeWasmMemory, startSite } from '../support/browser.js';
import { chart, tables } from './report.js';
import { SUITES } from './suites.js';
import { readTrace } from './typing.js';

const CONTENDERS = {
  Settee: ['settee'],
  Baseline: ['settee'],
  'PouchDB idb': ['pouchdb', { adapter: 'idb' }],
  'PouchDB indexeddb': ['pouchdb', { adapter: 'indexeddb' }],
  RxDB: ['rxdb'],
  Dexie: ['dexie'],
  IndexedDB: ['indexeddb'],
  Automerge: ['automerge'],
  Yjs: ['yjs'],
  Loro: ['loro'],
  'Settee search': ['settee-search'],
  'Settee activity': ['settee-activity'],
  'Settee end to end': ['settee-end-to-end', { isEncrypted: true }],
  'Settee in plain': ['settee-end-to-end', { isEncrypted: false }],
  'Settee plain': ['settee-encryption'],
  'Settee encrypted': ['settee-encryption', { isEncrypted: true }],
  MiniSearch: ['minisearch'],
  'MiniSearch and notes': ['minisearch', { readsNotes: true }],
};

/** Stands in for a test's context, which the support code cleans up through. */
function scope() {
  const cleanups = [];
  return {
    after: (cleanup) => cleanups.push(cleanup),
    end: () => cleanups.reduceRight((done, cleanup) => done.then(cleanup), Promise.resolve()),
  };
}

const DIST = join(root, 'pkg/dist');

async function bundle(contents, dist = DIST) {
  const alias = {
    settee: join(dist, 'index.js'),
    'settee/convert': join(dist, 'patterns/convert.js'),
    'settee/encryption': join(dist, 'encryption.js'),
    'settee/search': join(dist, 'search.js'),
    '@automerge/automerge': './node_modules/@automerge/automerge/dist/mjs/entrypoints/fullfat_base64.js',
  };
  const folder = join(root, 'tests/bench');
  const options = {
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
    logLevel: 'error',
    alias,
    absWorkingDir: folder,
    define: { global: 'globalThis' },
  };
  return (await build({ ...options, stdin: { contents, resolveDir: folder } })).outputFiles[0].text;
}

/** Waits until the browser is all but idle, so that its own start-up is no part of any figure. */
async function quiet(profile) {
  const session = await profile.context.browser().newBrowserCDPSession();
  for (let seconds = -1, before = -2; seconds - before > 0.02; await setTimeout(400)) {
    const { processInfo } = await session.send('SystemInfo.getProcessInfo');
    [before, seconds] = [seconds, processInfo.reduce((sum, { cpuTime }) => sum + cpuTime, 0)];
  }
  await session.detach();
}

async function sample(suite, name, prepared, dist) {
  if (suite.isInNode) return suite.sample({ name }, prepared);
  const [context, [file, options = {}]] = [scope(), CONTENDERS[name]];
  const main = `import * as contender from './contenders/${file}.js'; import * as workloads from './workloads.js'; window.bench = { contender, workloads };`;
  const files = {
    '/main.js': await bundle(main, dist),
    '/settee.wasm': readFileSync(join(dist, 'settee.wasm')),
  };
  const [site, profile] = [await startSite(context, { files, csp: '' }), await Profile.launch(context)];
  let page;
  const load = async () => {
    await profile.context.addInitScript(exposeWasmMemory);
    page = await profile.open(site);
    await page.waitForFunction(() => window.bench);
    await page.evaluate(() => indexedDB.databases());
    await quiet(profile);
  };
  const run = (workload, ...args) =>
    page.evaluate(
      ([workload, args]) => window.bench.workloads[workload](window.bench.contender, ...args),
      [workload, [options, ...args]],
    );
  try {
    await load();
    const restart = () => profile.restart().then(load);
    return await suite.sample({ name, run, context, profile, bundle, restart }, prepared);
  } finally {
    await context.end();
  }
}

async function gzippedSize() {
  const parts = [await bundle("export * from 'settee';"), readFileSync(join(root, 'pkg/dist/settee.wasm'))];
  return parts.reduce((sum, part) => sum + gzipSync(part, { level: 9 }).length, 0) / 1000;
}

function publish(medians) {
  const page = join(root, 'docs/reference/performance.md');
  writeFileSync(
    page,
    readFileSync(page, 'utf8').replace(
      /(<!-- figures -->)[^]*(<!-- end -->)/,
      (_, start, end) => `${start}\n${tables(medians)}\n${end}`,
    ),
  );
  writeFileSync(join(root, 'docs/images/performance.svg'), chart(medians));
}

export async function runBenchmark({ suites, only, samples, trace, typed, baseline, write }) {
  const context = Object.assign(scope(), {
    trace: trace && readTrace(trace),
    typed: typed && readTrace(typed),
  });
  const figures = { Settee: { size: [await gzippedSize()] } };
  try {
    for (const suiteName of suites) {
      const suite = SUITES[suiteName];
      const prepared = await suite.prepare?.(context);
      for (let round = 0; round < (suite.samples ?? samples); round++) {
        for (const name of suite.contenders.filter((name) =>
          name.toLowerCase().includes(only.toLowerCase()),
        )) {
          const dist = name === 'Baseline' ? baseline && resolve(baseline, 'pkg/dist') : DIST;
          if (!dist) continue;
          const results = await sample(suite, name, prepared, dist);
          console.error(
            suiteName,
            name,
            Object.entries(results)
              .map(([figure, value]) => `${figure}=${value.toPrecision(4)}`)
              .join(' '),
          );
          for (const [figure, value] of Object.entries(results))
            ((figures[name] ??= {})[figure] ??= []).push(value);
        }
      }
    }
  } finally {
    await context.end();
  }
  const mapValues = (object, change) =>
    Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));
  const medians = mapValues(figures, (own) =>
    mapValues(own, (values) => values.sort((left, right) => left - right)[values.length >> 1]),
  );
  console.log(tables(medians));
  if (write) publish(medians);
}
