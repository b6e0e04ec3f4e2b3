/** Deep equality of what `structuredClone` copies, with an object's members in any order. Kinds that it does not know are never equal. */
export function isSameData(left: unknown, right: unknown): boolean {
  if (Object.is(left, right)) return true;
  if (typeof left !== 'object' || typeof right !== 'object' || !left || !right) return false;
  if (Object.getPrototypeOf(left) !== Object.getPrototypeOf(right)) return false;
  if (left instanceof Date) return Number(left) === Number(right);
  if (left instanceof Map || left instanceof Set) return isSameData([...left], [...(right as Set<unknown>)]);
  if (!Array.isArray(left) && Object.getPrototypeOf(left) !== Object.prototype) return false;
  const [members, others] = [Object.entries(left), new Map(Object.entries(right))];
  return (
    members.length === others.size &&
    members.every(([name, member]) => others.has(name) && isSameData(member, others.get(name)))
  );
}
