// Reads the changes of a database on this device.
import type { Database } from '../../api/database.js';
import { ignore } from '../../common/errors.js';
import type { Fields } from '../../common/json.js';
import type { IsTouched } from '../../runtime/commit-report.js';
import type { Item } from '../../types/items.js';
import { watchUntil } from '../watch.js';
import type { LocalDocuments, Subject } from './checkpoint.js';
import type { Feed, FeedBatch } from './progress.js';
import { ROWS_PER_PAGE, type SubjectState, stateOf } from './subjects.js';

interface ItemRow {
  seq: number;
  scope: string;
  id: string;
  item?: Item;
  evicted?: boolean;
}

export function localDocuments(db: Database): LocalDocuments {
  return {
    readLocal: (name) => db.get(`_local/${name}`).catch(ignore('not_found')),
    write: (document) => db.put(document).catch(ignore('conflict')),
  };
}

function waiting(
  db: Database,
  isTouched: IsTouched,
  read: (since: number) => Promise<FeedBatch<SubjectState>>,
): Feed<SubjectState>['read'] {
  return async (since, wait, signal) => {
    if (since === 'now') return { rows: [], lastSeq: (await db.info()).update_seq, isEnd: true };
    let from = Number(since);
    const probe = async () => {
      const page = await read(from);
      from = Number(page.lastSeq);
      return page.isEnd && wait ? undefined : page;
    };
    return watchUntil(db.connection, isTouched, probe, signal);
  };
}

export function localDocumentFeed(db: Database, selector: Fields | undefined): Feed<SubjectState> {
  const current = async ({ id }: Subject) => stateOf({ id }, await db.get(id).catch(ignore('not_found')));
  return {
    reread: (subjects) => Promise.all(subjects.map(current)),
    read: waiting(
      db,
      (report) => report.touchesDocuments(),
      async (since) => {
        const { results, last_seq } = await db.changes({
          since,
          selector,
          limit: ROWS_PER_PAGE,
          include_docs: true,
        });
        const rows = results.map(({ id, seq, deleted, purged, doc }) =>
          purged ? { id, seq, purged } : { ...stateOf({ id }, deleted ? undefined : doc), seq },
        );
        return { rows, lastSeq: last_seq, isEnd: rows.length === 0 };
      },
    ),
  };
}

export function localItemFeed(db: Database, collection: string, withEvents: boolean): Feed<SubjectState> {
  const items = db.collection(collection);
  const describe = async ({ id, scope }: Subject, item: Item | undefined): Promise<SubjectState> => ({
    ...stateOf({ id, collection, scope }, item),
    ...(withEvents && { events: await db.stream(collection, id, { scope }).events() }),
  });
  const current = async (item: Subject) => describe(item, await items.get(item.id, { scope: item.scope }));
  const toRow = async ({ seq, scope, id, item, evicted }: ItemRow) =>
    evicted
      ? { id, collection, scope, seq, purged: true as const }
      : {
          ...(await describe({ id, scope }, item && (await items.store.present(item)))),
          seq,
        };
  return {
    reread: (subjects) => Promise.all(subjects.map(current)),
    read: waiting(
      db,
      (report) => report.touchesItems(collection),
      async (since) => {
        const rows = await db.connection.rows<ItemRow>((engine) =>
          engine.itemChanges(collection, since, ROWS_PER_PAGE),
        );
        return {
          rows: await Promise.all(rows.map(toRow)),
          lastSeq: rows.at(-1)?.seq ?? since,
          isEnd: rows.length === 0,
        };
      },
    ),
  };
}
