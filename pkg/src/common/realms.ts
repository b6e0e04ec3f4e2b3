// Tells types apart without `instanceof`, since a frame or a test runner has its own built-ins.

/** @internal The name of a built-in type, such as `Map`, or else `Object`. Unlike `instanceof`, it works across realms. */
export function typeName(value: unknown): string {
  return Object.prototype.toString.call(value).slice('[object '.length, -1);
}

/** @internal Whether this prototype ends a chain, as null and the `Object.prototype` of any realm do. */
export function isRootPrototype(prototype: object | null): boolean {
  return prototype === null || Object.hasOwn(prototype, 'isPrototypeOf');
}
