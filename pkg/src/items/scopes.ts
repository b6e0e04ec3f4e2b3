// The option by which a read crosses scopes.
import { badRequest } from '../common/errors.js';
import { checkText } from '../common/json.js';
import type { ScopesOptions } from '../types/items.js';

/** All scopes, or these, each once. */
export type Scopes = '*' | string[];

/** The scopes that a read covers. Without `scopes` that is the one of `scope`. An empty list covers nothing. */
export function scopesOf(options: ScopesOptions | null | undefined): Scopes {
  const { scope, scopes } = options ?? {};
  if (scopes === undefined) return [checkText(scope ?? '', 'scope')];
  if (scope !== undefined) throw badRequest('The options `scope` and `scopes` cannot be given together.');
  if (scopes === '*') return scopes;
  if (!Array.isArray(scopes)) throw badRequest("The option `scopes` must be '*' or an array of scopes.");
  return [...new Set(Array.from(scopes, (name) => checkText(name, 'scope')))];
}

export function covers(scopes: Scopes, scope: string): boolean {
  return scopes === '*' || scopes.includes(scope);
}
