// Says in plain words what was refused, and why.
import type { ItemChange, ItemFile, Op } from '../types/items.js';

/** An entry of the refused list, as the engine gives it. */
export interface RefusalReport {
  id: string;
  collection?: string;
  scope?: string;
  changes?: ItemChange[];
  waiting?: string[];
  /** The hashes of an item's refused files. */
  blobs?: string[];
  /** The names of an item's embedded documents, once for each refused delta. */
  embedded?: string[];
  erase?: boolean;
  /** The document is the server's, and it is this device that cannot take it. */
  unreadable?: boolean;
  error: string;
  reason: string;
}

interface RefusedFile {
  name: string;
  length?: number;
}

const MAX_NAMES = 5;

function inWords(names: string[]): string {
  const rest = names.length > MAX_NAMES ? [`${names.length - MAX_NAMES} more`] : [];
  return new Intl.ListFormat('en').format([...names.slice(0, MAX_NAMES), ...rest]);
}

function describeFile({ name, length }: RefusedFile): string {
  if (length === undefined) return `“${name}”`;
  return `“${name}” (${length < 1e6 ? `${Math.ceil(length / 1e3)} kB` : `${(length / 1e6).toFixed(1)} MB`})`;
}

/** Whether the value is the entry of a file that is stored in one of these blobs. */
function needsAny(value: unknown, blobs: string[]): boolean {
  const { blob, pieces } = Object(value) as ItemFile;
  return (Array.isArray(pieces) ? pieces : [blob]).some((name) => blobs.includes(name));
}

function refusedFiles({ collection, changes = [], blobs = [], error, reason }: RefusalReport): RefusedFile[] {
  // CouchDB gives the attachment's name as the reason.
  if (collection === undefined) return error === 'attachment_too_large' ? [{ name: reason }] : [];
  const files = new Map<string, RefusedFile>();
  for (const { path, value } of changes.flatMap(({ ops }) => ops)) {
    const [{ length }, name] = [Object(value) as ItemFile, String(path[1])];
    if (path[0] === '_attachments' && needsAny(value, blobs)) files.set(name, { name, length });
  }
  return [...files.values()];
}

function describeEdits(changes: ItemChange[]): string {
  const ops = changes.flatMap((change) => change.ops);
  const onItem = (name: Op['op']) => ops.filter(({ op, path }) => op === name && path.length === 0).length;
  const move = changes.filter((change) => change.move).at(-1)?.move;
  if (move) return `the move from “${move.from}” to “${move.to}” of`;
  if (onItem('event') > 0) return onItem('event') > 1 ? `${onItem('event')} events of` : 'an event of';
  if (changes.some(({ parents }) => parents.length === 0)) return 'the creation of';
  if (onItem('del') > 0) return 'the removal of';
  const names = ops.flatMap(({ path }) => path.slice(path[0] === '_attachments' ? 1 : 0).slice(0, 1));
  const fields = inWords([...new Set(names)].map((name) => `“${String(name)}”`));
  return `${changes.length > 1 ? `${changes.length} edits` : 'an edit'} ${fields ? `to ${fields} in` : 'of'}`;
}

function describeRefused(report: RefusalReport, files: RefusedFile[]): string {
  const { id, collection, changes = [], waiting = [], blobs = [], embedded = [] } = report;
  const subject = collection === undefined ? `the document “${id}”` : `the item “${id}” of “${collection}”`;
  const isOnlyWaiting = new Set(changes.length > waiting.length ? waiting : []);
  const namesFile = ({ value }: Op) => needsAny(value, blobs);
  // The change that goes with a delta says only that the item was edited.
  const isTouch = (ops: Op[]) =>
    embedded.length > 0 && ops.every(({ op, path }) => op === 'make' && !path[0]);
  const edits = changes.filter(
    ({ id, ops }) => !isOnlyWaiting.has(id) && !ops.some(namesFile) && !isTouch(ops),
  );
  const parts = [
    files.length > 0 && `the file${files.length > 1 ? 's' : ''} ${inWords(files.map(describeFile))} of`,
    embedded.length > 0 && `edits to ${inWords([...new Set(embedded)].map((name) => `“${name}”`))} in`,
    edits.length > 0 && describeEdits(edits),
    report.erase && 'the erasure of',
  ];
  return `${parts.filter(Boolean).join(', and ')} ${subject}`.trim();
}

/** For a size, CouchDB's reason is only the name of the document or attachment. */
function plainReason({ error, reason }: RefusalReport, files: RefusedFile[], isNamed: boolean): string {
  if (!/too_large$/.test(error)) return reason || `The server said only “${error}”.`;
  const names = inWords(files.map(describeFile));
  const [one, many] =
    isNamed || !names ? ['It is', 'They are'] : [`The file ${names} is`, `The files ${names} are`];
  return `${files.length > 1 ? many : one} larger than the server allows.`;
}

export function explain(report: RefusalReport): { files: string[]; reason: string; message: string } {
  if (report.unreadable)
    return { files: [], reason: report.reason, message: `“${report.id}”: ${report.reason}` };
  const files = refusedFiles(report);
  const [reason, why] = [plainReason(report, files, false), plainReason(report, files, true)];
  const count = report.changes?.length === report.waiting?.length ? 0 : (report.waiting?.length ?? 0);
  const sentences = [
    `The server refused ${describeRefused(report, files)}.`,
    /[.!?]$/.test(why) ? why : `${why}.`,
    count > 0 && `${count} later ${count > 1 ? 'edits wait' : 'edit waits'} for it.`,
  ];
  return { files: files.map(({ name }) => name), reason, message: sentences.filter(Boolean).join(' ') };
}
