// The options that the calls on items take.
import type { OptionNames } from '../common/known-options.js';
import type * as Types from '../types/items.js';

export const SCOPE: OptionNames<Types.ScopeOptions> = { scope: true };
export const SCOPES: OptionNames<Types.ScopesOptions> = { ...SCOPE, scopes: true };
export const READ: OptionNames<Types.ReadOptions> = { ...SCOPE, version: true };
export const WRITE: OptionNames<Types.WriteOptions> = { ...SCOPE, meta: true };
export const EDIT: OptionNames<Types.EditOptions> = { ...WRITE, version: true };
export const CREATE: OptionNames<Types.CreateOptions> = { ...WRITE, id: true };
export const ATTACH: OptionNames<Types.AttachOptions> = { ...WRITE, type: true };
export const UNDELETE: OptionNames<Types.UndeleteOptions> = { ...WRITE, dropLostFiles: true };
export const LIST: OptionNames<Types.ListOptions> = {
  ...SCOPES,
  prefix: true,
  after: true,
  limit: true,
  descending: true,
  removed: true,
};
