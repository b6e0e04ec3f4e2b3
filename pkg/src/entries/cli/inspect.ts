import type { RouteOptions } from '../../types/sync.js';
import { defineCommand } from './command.js';
import { LOGIN_HELP } from './credentials.js';
import { type Source, openSource } from './inspect/source.js';
import {
  type Selection,
  type View,
  documentList,
  itemHistory,
  itemList,
  overview,
  problems,
} from './inspect/views.js';
import { print, printJson, withProgress } from './output.js';

/** For each view: the options that mean something to it, what it needs of a server, and how it is made. */
interface Choice {
  takes: string[];
  route?: RouteOptions;
  show(source: Source, selection: Selection): Promise<View>;
}

function choose(
  collection: string | undefined,
  id: string | undefined,
  options: { scope?: string; documents?: boolean; problems?: boolean },
): Choice {
  if (collection === undefined) {
    if (options.problems) return { takes: ['problems'], show: problems };
    if (options.documents) return { takes: ['documents', 'limit', 'after'], show: documentList };
    return { takes: [], show: overview };
  }
  const route = {
    collections: [collection],
    scopes: options.scope === undefined ? undefined : [options.scope],
  };
  if (id !== undefined)
    return {
      takes: ['scope', 'limit'],
      route,
      show: (source, selection) => itemHistory(source, collection, id, selection),
    };
  return {
    takes: ['scope', 'limit', 'after', 'removed'],
    route,
    show: (source, selection) => itemList(source, collection, selection),
  };
}

export const inspectCommand = defineCommand({
  name: 'inspect',
  operands: ['SOURCE', '[COLLECTION]', '[ID]'],
  summary:
    "Lists the collections, items, history and problems of a SQLite file, an export or a server's database.",
  options: {
    problems: { help: 'Lists damage, records that cannot be merged, refused writes and conflicts' },
    documents: { help: 'Lists the plain documents' },
    removed: { help: "Lists a collection's removed items in place of the others" },
    scope: { value: 'NAME', help: 'Only this scope of a collection' },
    limit: { value: 'NUMBER', help: 'The most items, documents or changes to list. The default is 50' },
    after: { value: 'ID', help: 'Starts a list after this id' },
    name: { value: 'NAME', help: 'Which database, if a SQLite file holds several' },
    json: { help: 'Prints JSON, with whole values' },
  },
  notes:
    'With SOURCE alone it lists the collections, with COLLECTION its items, and with ID one item and its history.\n' +
    `It changes nothing. For an encrypted file, set SETTEE_PASSPHRASE.\n${LOGIN_HELP}`,
  async run([argument, collection, id], { name, json, ...options }) {
    const choice = choose(collection, id, options);
    const stray = Object.keys(options).find((option) => !choice.takes.includes(option));
    if (stray)
      throw new Error(`--${stray} does not go with the other arguments. See \`settee inspect --help\`.`);
    const { scope, after, removed = false, limit = '50' } = options;
    if (!/^[1-9]\d{0,8}$/.test(limit)) throw new Error('--limit must be a whole number from 1 to 999999999.');
    const view = await withProgress('Opening', async (report) => {
      const source = await openSource(argument, { name, route: choice.route ?? {}, report });
      report(options.problems ? 'Checking everything' : 'Reading');
      return choice
        .show(source, { scope, after, removed, limit: Number(limit) })
        .finally(() => source.db.close());
    });
    if (json) printJson(view.data);
    else print(view.text);
  },
});
