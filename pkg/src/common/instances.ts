// Finds the members of an object that is not a plain one: an instance of a class, or an object from another realm.
import { isRootPrototype, typeName } from './realms.js';
import { isSameData } from './same-data.js';

type Members = Record<string, unknown>;

/** What a prototype adds to its instances. */
interface ClassMembers {
  /** Accessors that can be set, as Svelte's `$state` makes, and inherited values. */
  fields: string[];
  getters: string[];
  hasMethods: boolean;
  /** A private field that no getter shows. */
  hidden: string | undefined;
}

const classes = new WeakMap<object, ClassMembers>();

/** Reflection cannot list private fields, so they are looked for in the source. Calls are of private methods. */
function privateNames(code: unknown): string[] {
  return typeof code === 'function'
    ? (Function.prototype.toString.call(code).match(/\.#[\w$]+(?![\w$(])/g) ?? [])
    : [];
}

function readClass(prototype: object): ClassMembers {
  const added: ClassMembers = { fields: [], getters: [], hasMethods: false, hidden: undefined };
  const [seen, used, shown] = [new Set<string>(), [] as string[], [] as string[]];
  for (let level = prototype; !isRootPrototype(level); level = Object.getPrototypeOf(level) as object) {
    const members: Record<string, { get?: unknown; set?: unknown; value?: unknown; enumerable?: boolean }> =
      Object.getOwnPropertyDescriptors(level);
    for (const [name, { get, set, value, enumerable }] of Object.entries(members)) {
      shown.push(...privateNames(get));
      if (name === 'constructor') used.push(...privateNames(value));
      else if (seen.has(name)) continue;
      else if (typeof value === 'function') added.hasMethods = true;
      else if (get) (set ? added.fields : added.getters).push(name);
      else if (enumerable) added.fields.push(name);
      seen.add(name);
    }
  }
  added.hidden = used.find((name) => !shown.includes(name))?.slice(1);
  classes.set(prototype, added);
  return added;
}

/** Whether a getter gives the same on an instance that has nothing but these members. */
function isDerived(name: string, value: unknown, members: Members, prototype: object): boolean {
  try {
    const standIn = Object.create(prototype, Object.getOwnPropertyDescriptors(members)) as Members;
    return isSameData(standIn[name], value);
  } catch {
    return false;
  }
}

/**
 * @internal The members that hold an object's data, each read once, or else what is wrong with it. A getter counts
 * unless it only works something out from the others.
 */
export function membersOf(object: object): Members | string {
  const type = typeName(object);
  if (type !== 'Object' && type !== 'Module') return `is of type ${type}`;
  const prototype = Object.getPrototypeOf(object) as object;
  if (isRootPrototype(prototype)) return { ...object };
  const { fields, getters, hasMethods, hidden } = classes.get(prototype) ?? readClass(prototype);
  if (hidden) return `has the private field ${hidden} with no getter or \`toJSON\``;
  const own = Object.entries(object);
  const inherited = (names: string[]) =>
    names
      .filter((name) => !Object.hasOwn(object, name))
      .map((name) => [name, (object as Members)[name]] as const);
  const stated = Object.fromEntries<unknown>([...own, ...inherited(fields)]);
  const unstated = inherited(getters).filter(([name, value]) => !isDerived(name, value, stated, prototype));
  const members = { ...stated, ...Object.fromEntries(unstated) };
  const isOpaque = hasMethods && Object.keys(members).length === 0;
  return isOpaque ? 'is an instance of a class with no field that can be read' : members;
}
