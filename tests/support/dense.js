// A reader of dense packs that follows docs/internals/merge-format.md, and shares nothing with the engine.
import { createHash } from 'node:crypto';
import { inflateSync } from 'node:zlib';

const DIGITS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_';

class Column {
  at = 0;

  constructor(bytes) {
    this.bytes = bytes;
  }

  number() {
    const byte = this.bytes[this.at++];
    return byte < 128 ? byte : byte - 128 + 128 * this.number();
  }

  difference() {
    const number = this.number();
    return number % 2 === 0 ? number / 2 : -(number + 1) / 2;
  }

  string() {
    const length = this.number();
    return this.bytes.subarray(this.at, (this.at += length));
  }
}

function countedOn(id, difference) {
  const count = [...id.slice(-4)].reduce((sum, digit) => sum * 64 + DIGITS.indexOf(digit), 0) + difference;
  return id.slice(0, -4) + [18, 12, 6, 0].map((shift) => DIGITS[(count >> shift) & 63]).join('');
}

function renewalOf([run, offset]) {
  const hash = createHash('sha256');
  for (const part of [run, String(offset), '\n'])
    hash.update(Uint8Array.of(0, 0, 0, 0, 0, 0, 0, part.length)).update(part);
  return `zzz0${hash.digest().subarray(0, 12).toString('base64url')}`;
}

/** The changes of a record, dense or plain. */
export function changesOf(record) {
  if (record.settee !== 2) return record.changes ?? [];
  const body = new Column(inflateSync(Buffer.from(record.dense, 'base64')));
  const [rows, times, strings] = [0, 1, 2].map(() => new Column(body.string()));
  const [letters, spelled, changes] = [[...body.string().toString()], [], []];
  let [inserted, caret] = ['', ['', 0]];

  const list = (read) => Array.from({ length: rows.number() }, read);
  function id(expected) {
    const source = rows.number();
    if (source === 0 || source > 2)
      return countedOn(source === 0 ? expected : spelled[source - 3], rows.difference());
    spelled.push(source === 1 ? strings.string().toString() : renewalOf(caret));
    return spelled.at(-1);
  }
  function element() {
    const run = id(caret[0]);
    return [run, (run === caret[0] ? caret[1] : 0) + rows.difference()];
  }
  function op() {
    const [kind, path] = [rows.number(), record.paths[rows.number() - 1]];
    if (kind === 0) return { ...JSON.parse(strings.string()), ...(path && { path }) };
    if (kind === 1) {
      caret = element();
      return { op: 'cut', path, run: caret[0], from: caret[1], to: caret[1] + rows.number() };
    }
    inserted = id(inserted);
    const side = ['after', 'before'][kind % 3];
    const members = { ...(side && { [side]: element() }), ...(kind > 4 && { copy: element() }) };
    caret = [inserted, rows.number()];
    return { op: 'ins', path, run: inserted, ...members, text: letters.splice(0, caret[1] + 1).join('') };
  }
  function change({ id: previous = '', at = 0 } = {}) {
    const read = { id: id(previous), parents: list(() => id(previous)), at: at + times.difference() };
    const meta = rows.number();
    if (meta > 0) read.meta = record.metas[meta - 1];
    return { ...read, ...(rows.number() && JSON.parse(strings.string())), ops: list(op) };
  }

  while (rows.at < rows.bytes.length) {
    const [repeats, start] = [rows.number(), rows.at];
    for (let done = 0; done < repeats; done++) {
      rows.at = start;
      changes.push(change(changes.at(-1)));
    }
  }
  return changes;
}
