// A draft for a component, and the props that connect its fields.
import { useEffect, useMemo, useSyncExternalStore } from 'react';
import type { Collection } from '../api/collection.js';
import { badRequest } from '../common/errors.js';
import type { Fields } from '../common/json.js';
import { FormDraft, LOADING_DRAFT } from '../forms/draft.js';
import type { DraftActions, DraftOptions, DraftState, FieldPath } from '../types/forms.js';
import { subscribeToNothing } from './started.js';

/** The props for an input, a textarea or a select. */
export interface FieldProps {
  type?: 'checkbox' | 'number';
  value?: string | number;
  checked?: boolean;
  /** True until there is something to edit. */
  disabled: boolean;
  onChange: (event: { target: { value: string; checked?: boolean } }) => void;
}

/** What `useDraft` gives. */
export interface LoadedDraft<T extends object = Fields> extends DraftState<T>, DraftActions<T> {
  /** The props for a field that holds a string, or with a `type` a boolean or a number. An empty number is null. */
  readonly field: (path: (keyof T & string) | FieldPath, type?: 'checkbox' | 'number') => FieldProps;
}

function refuseEdit(): never {
  throw badRequest('The draft has not loaded. Wait for its `value`.');
}

const WAITING: DraftActions = { set: refuseEdit, update: refuseEdit, revert: () => {}, save: async () => {} };

function fieldProps(draft: FormDraft | undefined, path: unknown, type: FieldProps['type']): FieldProps {
  if (type !== undefined && type !== 'checkbox' && type !== 'number')
    throw badRequest("A field's type must be 'checkbox' or 'number'. One that holds a string takes none.");
  const value = draft?.valueAt(path);
  const onChange: FieldProps['onChange'] = ({ target }) => {
    const number = target.value === '' ? null : Number(target.value);
    draft?.set(path, type === 'checkbox' ? target.checked : type ? number : target.value.toWellFormed());
  };
  const isShown = typeof value === 'string' || typeof value === 'number';
  const shown = type === 'checkbox' ? { checked: value === true } : { value: isShown ? value : '' };
  return { ...(type && { type }), ...shown, disabled: !draft?.getSnapshot().value, onChange };
}

/**
 * Opens an item for a form. It is loading while `collection` or `id` is undefined. Another item starts another draft.
 */
export function useDraft<T extends object = Fields, View extends string = string, Checked = unknown>(
  collection: Collection<T, View, Checked> | undefined,
  id: string | undefined,
  options?: DraftOptions<NoInfer<T>>,
): LoadedDraft<T> {
  const items = collection as unknown as Collection | undefined;
  const draft = useMemo(
    () => (items && id !== undefined ? new FormDraft(items, id, options as DraftOptions) : undefined),
    [items, id, options?.scope],
  );
  useEffect(() => draft?.configure(options as DraftOptions));
  const state = useSyncExternalStore(
    draft?.subscribe ?? subscribeToNothing,
    () => draft?.getSnapshot() ?? LOADING_DRAFT,
    () => LOADING_DRAFT,
  );
  return useMemo(() => {
    const { set, update, revert, save } = draft ?? WAITING;
    const field = (path: unknown, type: FieldProps['type']) => fieldProps(draft, path, type);
    return { ...state, set, update, revert, save, field } as unknown as LoadedDraft<T>;
  }, [draft, state]);
}
