// Checks that the imports of pkg/src go only down its layers, and never in a circle. Imports of types count too.
import { readFileSync, readdirSync } from 'node:fs';
import { join, posix, sep } from 'node:path';
import ts from 'typescript';

/** The folders, from the top. Each imports from itself and from the layers below, and not from its neighbours. */
const LAYERS = [
  ['entries'],
  ['remote'],
  ['patterns', 'search', 'serve', 'yjs'],
  ['react'],
  ['codemirror', 'dom', 'forms'],
  ['encryption'],
  ['api'],
  ['live', 'text'],
  ['backup', 'query', 'transactions'],
  ['documents', 'items', 'sync'],
  ['sqlite'],
  ['couch', 'schema', 'storage'],
  ['writes'],
  ['runtime'],
  ['types'],
  ['common', 'generated'],
];

const folderOf = (file) => file.split('/')[0];
const depthOf = (file) => LAYERS.findIndex((folders) => folders.includes(folderOf(file)));

/** The text of each written module, by its path from `folder`. */
export function readSources(folder) {
  const files = readdirSync(folder, { recursive: true })
    .map((file) => file.replaceAll(sep, '/'))
    .filter((file) => file.endsWith('.ts') && folderOf(file) !== 'generated');
  return new Map(files.map((file) => [file, readFileSync(join(folder, file), 'utf8')]));
}

function importsOf(file, text) {
  return ts.preProcessFile(text).importedFiles.flatMap(({ fileName: name }) => {
    // The package's own name leads to an entry point.
    if (folderOf(name) === 'settee') return 'entries/index.ts';
    return name.startsWith('.') ? posix.join(file, '..', name).replace(/\.js$/, '.ts') : [];
  });
}

function cyclesIn(graph) {
  const [cycles, done] = [[], new Set()];
  const visit = (file, path) => {
    if (path.includes(file)) return void cycles.push([...path.slice(path.indexOf(file)), file]);
    if (done.has(file)) return;
    for (const imported of graph.get(file) ?? []) visit(imported, [...path, file]);
    done.add(file);
  };
  for (const file of graph.keys()) visit(file, []);
  return cycles;
}

/** A sentence for each fault. */
export function importFaults(sources) {
  const graph = new Map([...sources].map(([file, text]) => [file, [...new Set(importsOf(file, text))]]));
  const misplaced = [...graph].flatMap(([file, imports]) => {
    if (depthOf(file) < 0) return `${file} is in no layer. They are listed in scripts/lib/layers.js.`;
    return imports
      .filter((imported) => folderOf(imported) !== folderOf(file) && depthOf(imported) <= depthOf(file))
      .map((imported) => `${file} imports ${imported}, which is not in a layer below it.`);
  });
  return [...misplaced, ...cyclesIn(graph).map((cycle) => `These import in a circle: ${cycle.join(' → ')}`)];
}
