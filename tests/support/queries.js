// Random documents, view queries and selectors, for the tests that compare two ways of answering.
import { seeded } from './helpers.js';

const WORDS = [
  '',
  'a',
  'A',
  'aa',
  'ab',
  'Ab',
  'b',
  'B',
  'z',
  'Z',
  '10',
  '9',
  '_x',
  '~',
  'a b',
  'a\nb',
  'é',
  'É',
  'éa',
  'ß',
  '日本',
  '😀',
];
const FIELDS = ['n', 's', 'any', 'list', 'list.0', 'o', 'o.x', 'o.y', 'rows', 'rows.0.x', '_id'];
const PATTERNS = [
  '^a',
  'b$',
  '(?i)^A',
  '^.$',
  '^..$',
  'é',
  '[[:upper:]]',
  '\\d+',
  '(?s)a.b',
  'a.b',
  '(?m)^b',
  '\\Aa\\z',
  'a\\sb',
  '[^a-z]',
];

/** Runs a property for each seed, and names the one that fails. `SETTEE_SEED=n` runs that seed alone. */
export async function forEachSeed(count, property) {
  const { SETTEE_SEED } = process.env;
  for (const seed of SETTEE_SEED ? [Number(SETTEE_SEED)] : Array(count).keys()) {
    try {
      await property(new Chance(seed));
    } catch (cause) {
      throw new Error(`Failed with SETTEE_SEED=${seed}: ${cause.message}`, { cause });
    }
  }
}

class Chance {
  constructor(seed) {
    Object.assign(this, seeded(seed));
  }

  several(most, make) {
    return Array.from({ length: this.below(most + 1) }, make);
  }

  /** An object with each of these members, or by chance without it. */
  some(share, makers) {
    const kept = Object.entries(makers).filter(() => this.chance(share));
    return Object.fromEntries(kept.map(([name, make]) => [name, make()]));
  }

  id = (among = 400) => this.pick(['a', 'B', 'é']) + this.below(among / 3);
  word = () => this.pick(WORDS);
  /** Quarters add up exactly, in any order. */
  number = () => (this.chance(0.7) ? this.below(8) - 2 : this.below(40) / 4 - 3);
  scalar = () =>
    this.pick([this.word, this.word, this.number, this.number, () => this.pick([null, true, false])])();
  object = () => this.some(0.7, { x: this.number, y: this.scalar });
  value = () => this.pick([this.scalar, this.scalar, () => this.several(3, this.value), this.object])();
  /** Few enough that groups grow large. */
  path = () =>
    [this.pick(['a', 'A', 'é', 2]), this.below(4), this.below(12)].slice(
      0,
      this.chance(0.9) ? 3 : this.below(3),
    );

  fields() {
    return this.some(0.85, {
      n: this.number,
      s: this.word,
      any: this.value,
      list: () => this.several(4, this.scalar),
      o: this.object,
      rows: () => this.several(3, this.object),
      paths: () => this.several(20, this.path),
      link: this.id,
    });
  }

  /** `key` makes keys like those of the view. */
  viewQuery(key, canReduce) {
    const bounds = this.pick([
      () => ({}),
      () => ({ key: key() }),
      () => ({ keys: this.several(4, key) }),
      () => this.some(0.7, { startkey: key, endkey: key }),
      () => ({
        startkey: key(),
        endkey: key(),
        ...this.some(0.7, { startkey_docid: this.id, endkey_docid: this.id }),
      }),
    ])();
    const shape = this.pick([
      () => ({ reduce: false, ...this.some(0.3, { include_docs: () => true }), limit: this.below(30) }),
      ...(canReduce ? [() => ({}), () => ({ group: true }), () => ({ group_level: this.below(4) })] : []),
    ])();
    const paging = {
      descending: () => true,
      inclusive_end: () => false,
      skip: () => this.below(this.pick([4, 300])),
    };
    return { ...bounds, ...shape, ...this.some(0.3, paging) };
  }

  operand(field) {
    const likely = { n: this.number, 'o.x': this.number, s: this.word, _id: this.id }[field];
    return likely && this.chance(0.85) ? likely() : this.value();
  }

  condition(field, depth, operators) {
    const operand = () => this.operand(field);
    const inner = () =>
      this.chance(0.5)
        ? this.condition('', depth - 1, operators)
        : this.selector(depth - 1, operators, ['x', 'y']);
    const makers = {
      ...Object.fromEntries(['$eq', '$ne', '$lt', '$lte', '$gt', '$gte'].map((name) => [name, operand])),
      ...Object.fromEntries(['$in', '$nin', '$all'].map((name) => [name, () => this.several(3, operand)])),
      $exists: () => this.chance(0.5),
      $type: () => this.pick(['null', 'boolean', 'number', 'string', 'array', 'object']),
      $size: () => this.below(3),
      $mod: () => [this.pick([2, 3, -2]), this.below(3) - 1],
      $regex: () => this.pick(PATTERNS),
      ...(depth > 0 && {
        $not: () => this.condition(field, depth - 1, operators),
        $elemMatch: inner,
        $allMatch: inner,
        $keyMapMatch: inner,
      }),
      ...operators,
    };
    const names = [0, ...this.several(this.below(2), () => 0)].map(() => this.pick(Object.keys(makers)));
    return Object.fromEntries(names.map((name) => [name, makers[name]()]));
  }

  /** `operators` adds makers of arguments, by operator. */
  selector(depth = 2, operators = {}, fields = FIELDS) {
    const inner = () => this.selector(depth - 1, operators, fields);
    if (depth > 0 && this.chance(0.35)) {
      // Inside `$elemMatch` and its kin, CouchDB takes `$nor` to match nothing.
      const operator = this.pick(['$and', '$or', '$not', fields === FIELDS ? '$nor' : '$not']);
      return { [operator]: operator === '$not' ? inner() : [inner(), ...this.several(2, inner)] };
    }
    const names = [this.pick(fields), ...this.several(1, () => this.pick(fields))];
    return Object.fromEntries(
      names.map((name) => [
        name,
        this.chance(0.25) ? { $eq: this.operand(name) } : this.condition(name, depth, operators),
      ]),
    );
  }

  /** Creates, edits and deletes documents, and gives some of them conflicts. */
  async edit(db, count, among) {
    const keys = [...new Set(Array.from({ length: count }, () => this.id(among)))];
    const { rows } = await db.allDocs({ keys });
    const change = ({ key, value }) =>
      value && !value.deleted
        ? { _id: key, _rev: value.rev, ...this.fields(), ...(this.chance(0.3) && { _deleted: true }) }
        : { _id: key, ...this.fields() };
    await db.bulkDocs(rows.map(change));
    const rival = (_id) => ({
      _id,
      _rev: `1-${String(this.below(1e9)).padStart(32, '0')}`,
      ...this.fields(),
    });
    await db.bulkDocs(keys.filter(() => this.chance(0.05)).map(rival), { new_edits: false });
  }
}
