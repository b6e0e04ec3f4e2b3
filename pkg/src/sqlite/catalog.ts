// The layout of the file: a list of its databases, and a table of rows for each. `docs/internals/storage.md` states it.
import { SetteeError, notFound } from '../common/errors.js';
import { damaged } from './errors.js';
import { type FileSettings, SqliteFile } from './file.js';

/** "Sett", in SQLite's header. */
const APPLICATION_ID = 0x53657474;
const LAYOUT = 1;

/** A database in the file. */
export interface Entry {
  id: number;
  /** Made of the id alone, so it is safe in SQL. */
  table: string;
}

const entryFor = (id: unknown): Entry => ({ id: Number(id), table: `rows_${Math.trunc(Number(id))}` });

/** False if the file is empty. It fails if the file is another program's, or a later version's. */
function isLaidOut(file: SqliteFile): boolean {
  const refuse = (fault: string) => new SetteeError('unsupported_format', `${file.path} ${fault}.`);
  const application = file.pragma('application_id');
  if (application === 0 && !file.statement('SELECT 1 FROM sqlite_schema').get()) return false;
  if (application !== APPLICATION_ID) throw refuse('is a SQLite file of another program');
  if (file.pragma('user_version') > LAYOUT) throw refuse('was written by a later version of Settee');
  return true;
}

function find(file: SqliteFile, name: string): Entry | undefined {
  const found = isLaidOut(file) && file.statement('SELECT id FROM databases WHERE name = ?').get(name);
  return found ? entryFor(found.id) : undefined;
}

function create(file: SqliteFile, name: string): Entry {
  if (!isLaidOut(file))
    file.exec(`
      PRAGMA application_id = ${APPLICATION_ID};
      PRAGMA user_version = ${LAYOUT};
      CREATE TABLE databases (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, last_row INTEGER, turn_holder TEXT, turn_ends INTEGER
      ) STRICT`);
  // A damaged list must not pass for one that lacks the name.
  if (file.statement('PRAGMA integrity_check(databases)').get()?.integrity_check !== 'ok')
    throw damaged(file.path, 'its list of databases is inconsistent');
  const entry = entryFor(
    file.statement('INSERT INTO databases (name) VALUES (?) RETURNING id').get(name)?.id,
  );
  file.exec(`CREATE TABLE ${entry.table} (number INTEGER PRIMARY KEY, bytes BLOB NOT NULL) STRICT`);
  return entry;
}

/** Opening a database that is there takes no write lock. */
export function findOrCreate(file: SqliteFile, name: string): Entry {
  const found = file.reading(() => find(file, name));
  if (found) return found;
  if (file.settings.readOnly) throw notFound(`${file.path} has no database "${name}".`);
  // These stay with the file, and can only be set before its first page is written. Most rows fill several pages.
  if (file.pragma('page_count') === 0) file.exec('PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL');
  file.exec('PRAGMA journal_mode = WAL');
  return file.writing(true, () => find(file, name) ?? create(file, name));
}

/** The names of the databases that a file holds, in order. */
export async function databasesIn(settings: FileSettings): Promise<string[]> {
  const file = new SqliteFile(settings);
  const select = 'SELECT name FROM databases WHERE last_row IS NOT NULL ORDER BY name';
  const list = () => (isLaidOut(file) ? file.statement(select).all() : []).map(({ name }) => String(name));
  return file.whenUnlocked(() => file.reading(list)).finally(() => file.close());
}
