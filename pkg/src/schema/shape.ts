// Reads items through their collection's upgrades and schema. Nothing here does I/O.
import { SetteeError, badRequest } from '../common/errors.js';
import { type Fields, checkObject, encode, isObject } from '../common/json.js';
import type { Item } from '../types/items.js';
import type { Schema, SchemaIssue, Upgrade, ValidationResult } from '../types/schema.js';

/** The member that says how many upgrades an item has had. */
export const VERSION = 'schema_version';
const SYSTEM_MEMBERS = [
  '_id',
  '_version',
  '_scope',
  '_incomplete',
  '_refused',
  '_invalid',
  '_attachments',
  VERSION,
];

/** The app's own members. */
export function fieldsOf(item: object): Fields {
  return Object.fromEntries(Object.entries(item).filter(([name]) => !SYSTEM_MEMBERS.includes(name)));
}

/** The item with other members in place of the app's own. */
export function withFields(item: object, fields: Fields, version = 0): Item {
  const kept = Object.entries(item).filter(
    ([name]) => SYSTEM_MEMBERS.includes(name) && name !== '_invalid' && name !== VERSION,
  );
  return { ...Object.fromEntries(kept), ...fields, ...(version > 0 && { [VERSION]: version }) } as Item;
}

export function versionOf(stored: Fields): number {
  const version = stored[VERSION];
  return Number.isSafeInteger(version) ? Math.max(version as number, 0) : 0;
}

function thrownIssue(by: string, thrown: unknown): SchemaIssue {
  return { path: [], message: `${by} failed: ${thrown instanceof Error ? thrown.message : 'it threw'}` };
}

/** A write that the collection's schema does not accept. Its `name` is `doc_validation`. */
export class ValidationError extends SetteeError {
  /** @internal */
  constructor(
    collection: string,
    /** Everything that is wrong, of which the message names the first few. */
    readonly issues: SchemaIssue[],
  ) {
    const spell = (step: string | number) => (typeof step === 'number' ? `[${step}]` : `.${step}`);
    const faults = issues
      .slice(0, 5)
      .map(({ path, message }) => `item${path.map(spell).join('')}: ${message}`);
    super('doc_validation', `The item does not fit the schema of \`${collection}\`. ${faults.join('; ')}`, {
      status: 400,
    });
  }
}

export class Shape {
  readonly #schema: Schema | undefined;
  readonly #upgrades: readonly Upgrade[];

  private constructor(
    schema: Schema | undefined,
    upgrades: readonly Upgrade[],
    /** The collection's merge rules, which say how rows are known. */
    readonly rules: unknown,
  ) {
    this.#schema = schema;
    this.#upgrades = upgrades;
  }

  /** Undefined if the definition declares nothing, so that such a collection pays nothing. */
  static of(definition: {
    schema?: Schema;
    upgrades?: readonly Upgrade[];
    merge?: unknown;
  }): Shape | undefined {
    const { schema, upgrades = [], merge } = definition;
    if (
      schema !== undefined &&
      typeof (schema as Partial<Schema> | null)?.['~standard']?.validate !== 'function'
    )
      throw badRequest("The option `schema` must be a Standard Schema, such as Zod's or Valibot's.");
    if (!Array.isArray(upgrades) || upgrades.some((upgrade) => typeof upgrade !== 'function'))
      throw badRequest('The option `upgrades` must be an array of functions.');
    return schema || upgrades.length > 0 ? new Shape(schema, [...(upgrades as Upgrade[])], merge) : undefined;
  }

  get version(): number {
    return this.#upgrades.length;
  }

  get hasSchema(): boolean {
    return this.#schema !== undefined;
  }

  /** The item in the present shape. If an upgrade fails, it stays as it is stored, and is flagged. */
  upgrade(stored: Item): Item {
    let fields = fieldsOf(stored);
    for (let version = versionOf(stored); version < this.version; version++) {
      try {
        const result = this.#upgrades[version]?.(structuredClone(fields));
        fields = fieldsOf(JSON.parse(encode(checkObject(result, 'result'), 'result')) as Fields);
      } catch (thrown) {
        const _invalid = [thrownIssue(`The upgrade to version ${version + 1}`, thrown)];
        return { ...withFields(stored, fieldsOf(stored)), _invalid };
      }
    }
    return withFields(stored, fields);
  }

  /** The item as the app sees it. */
  async present(stored: Item): Promise<Item> {
    const item = this.upgrade(stored);
    const issues = item._invalid ?? (await this.validate(fieldsOf(item))).issues;
    return issues.length > 0 ? { ...item, _invalid: issues } : item;
  }

  /** `known` is the validator's output, which lacks the members that it has not heard of. */
  async validate(fields: Fields): Promise<{ issues: SchemaIssue[]; known?: unknown }> {
    if (!this.#schema) return { issues: [] };
    try {
      const { issues, value } = (await this.#schema['~standard'].validate(
        structuredClone(fields),
      )) as ValidationResult;
      if (!issues) return { issues: [], known: value };
      const toStep = (step: unknown): string | number =>
        isObject(step) ? toStep(step.key) : typeof step === 'number' ? step : String(step);
      return {
        issues: Array.from(issues, ({ path = [], message }) => ({ path: Array.from(path, toStep), message })),
      };
    } catch (thrown) {
      return { issues: [thrownIssue('The schema', thrown)] };
    }
  }
}
