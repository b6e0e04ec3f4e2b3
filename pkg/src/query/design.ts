// Views from design documents. This is the only code that evaluates text, and only when `open` was told to.
import { type Fields, isObject } from '../common/json.js';
import { ViewError } from '../common/view-error.js';
import type { Emit } from '../types/queries.js';
import { Index, type Mapper } from './index-code.js';
import { BUILT_IN, type Reducer } from './reducers.js';

type Code = (...args: unknown[]) => unknown;

/** Runs source text with these names in scope. */
function evaluate(scope: Fields, body: string): unknown {
  // eslint-disable-next-line @typescript-eslint/no-implied-eval -- running the design document is the point
  return (new Function(...Object.keys(scope), body) as Code)(...Object.values(scope));
}

/** CouchDB's `require`, which finds modules under `views/lib`. */
function requireFrom(root: Fields, folder: string[], loaded = new Map<string, { exports: unknown }>()) {
  return (name: string): unknown => {
    const path = name.startsWith('.') ? [...folder] : [];
    for (const step of name.split('/')) {
      if (step === '..') path.pop();
      else if (step !== '.') path.push(step);
    }
    let module = loaded.get(path.join('/'));
    if (!module) {
      const source = path.reduce<unknown>(
        (parent, step) => (isObject(parent) ? parent[step] : undefined),
        root,
      );
      if (typeof source !== 'string') throw new Error(`There is no module ${name}.`);
      loaded.set(path.join('/'), (module = { exports: {} }));
      evaluate(
        { module, exports: module.exports, require: requireFrom(root, path.slice(0, -1), loaded) },
        source,
      );
    }
    return module.exports;
  };
}

/** CouchDB's maps cannot alter their document, and some rely on that. */
function freeze(root: unknown): unknown {
  const open = [root];
  while (open.length > 0) {
    const value = open.pop();
    if (typeof value === 'object' && value !== null)
      for (const part of Object.values(Object.freeze(value))) open.push(part);
  }
  return root;
}

/** Each changes the rows that CouchDB gives. */
function rejectDesignOptions(options: unknown): void {
  const { local_seq, include_design, collation } = isObject(options) ? options : ({} as Fields);
  if (local_seq || include_design || collation === 'raw')
    throw new TypeError('The options `local_seq`, `include_design` and `collation` do not work here.');
}

function compile(
  name: string,
  view: Fields,
  lib: unknown,
  design: Fields,
): { map: Mapper; reduce?: Reducer } {
  let emitRow: Emit;
  const scope = {
    emit: (key: unknown, value: unknown) => emitRow(key, value),
    sum: (values: number[]) => values.reduce((total, value) => total + value, 0),
    isArray: Array.isArray,
    toJSON: JSON.stringify,
    log: () => {},
    require: requireFrom({ views: { lib } }, []),
  };
  const toFunction = (source: unknown) => {
    const code = typeof source === 'string' && evaluate(scope, `return (${source.replace(/;\s*$/, '')}\n);`);
    if (typeof code !== 'function') throw new TypeError('It is not a function.');
    return code as Code;
  };
  try {
    if ((design.language ?? 'javascript') !== 'javascript')
      throw new TypeError('Only JavaScript can run here.');
    [design.options, view.options].forEach(rejectDesignOptions);
    const map = toFunction(view.map);
    const isBuiltIn = typeof view.reduce === 'string' && /^\s*_\w+\s*$/.test(view.reduce);
    const builtIn = isBuiltIn ? String(view.reduce).trim() : undefined;
    if (builtIn && builtIn !== '_count' && !BUILT_IN.has(builtIn))
      throw new TypeError(`There is no reduce ${builtIn} here.`);
    return {
      map: (document, emit) => ((emitRow = emit), map(freeze(document))),
      reduce: builtIn
        ? BUILT_IN.get(builtIn)
        : view.reduce === undefined
          ? undefined
          : toFunction(view.reduce),
    };
  } catch (cause) {
    throw new ViewError(name, undefined, 'compilation', cause);
  }
}

/** The views of a design document, by their names in `query`. Each is compiled only if `runnable` is called. */
export function designViews(document: Fields): { unloaded: Index; runnable: () => Index }[] {
  const { lib, ...views } = isObject(document.views) ? document.views : ({} as Fields);
  const design = String(document._id).slice('_design/'.length);
  return Object.entries(views).flatMap(([view, code]) => {
    if (!isObject(code)) return [];
    const name = `${design}/${view}`;
    const reduce = typeof code.reduce === 'string' ? code.reduce.trim() : undefined;
    const identity = {
      name,
      collection: undefined,
      map: JSON.stringify(code.map),
      reduce: reduce && (/^_\w+$/.test(reduce) ? reduce : ` ${reduce}`),
      version: lib,
    };
    const runnable = () => new Index(identity, undefined, compile(name, code, lib, document));
    return { unloaded: new Index(identity, undefined), runnable };
  });
}
