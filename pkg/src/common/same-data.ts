import { isRootPrototype, typeName } from './realms.js';

/** Deep equality of what `structuredClone` copies, with an object's members in any order. Kinds that it does not know are never equal. */
export function isSameData(left: unknown, right: unknown): boolean {
  if (Object.is(left, right)) return true;
  if (typeof left !== 'object' || typeof right !== 'object' || !left || !right) return false;
  const type = typeName(left);
  if (type !== typeName(right)) return false;
  if (type === 'Date') return Number(left) === Number(right);
  if (type === 'Map' || type === 'Set')
    return isSameData([...(left as Set<unknown>)], [...(right as Set<unknown>)]);
  const isPlain = (object: object) => isRootPrototype(Object.getPrototypeOf(object) as object | null);
  if (type !== 'Array' && !(isPlain(left) && isPlain(right))) return false;
  const [members, others] = [Object.entries(left), new Map(Object.entries(right))];
  return (
    members.length === others.size &&
    members.every(([name, member]) => others.has(name) && isSameData(member, others.get(name)))
  );
}
