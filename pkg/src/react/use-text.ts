// A text handle for a component, and a ref that binds it to a field.
import { type DependencyList, useMemo, useSyncExternalStore } from 'react';
import { callListener } from '../common/errors.js';
import { bindText } from '../dom/bind-text.js';
import type { TextField } from '../dom/binding.js';
import type { TextHandle, TextStatus } from '../types/text.js';
import { LOADING, type Loaded, subscribeToNothing, useStarted } from './started.js';

/** What `useText` gives. `value` is the text, and `error` says why it could not be opened or stored. */
export interface LoadedText extends Loaded<string> {
  /** For an input or a textarea, which then takes no `value`. It is read-only until the text has loaded. */
  readonly ref: (field: TextField | null) => void;
  readonly handle: TextHandle | undefined;
  readonly status: TextStatus | undefined;
}

/** The component is gone, so a failure is reported as uncaught. The handle keeps trying, and closes when it succeeds. */
function closeOnceStored(handle: TextHandle): void {
  handle.close().catch((error: Error) => {
    handle.subscribeStatus(({ unsaved, closed }) => void (unsaved || closed || handle.close()));
    callListener(() => {
      throw error;
    }, undefined);
  });
}

/** Nothing could be kept of what was typed before the text had loaded. */
function holdEmpty(field: TextField): () => void {
  const { readOnly } = field;
  Object.assign(field, { value: '', readOnly: true });
  return () => void (field.readOnly = readOnly);
}

function storeOf(handle: TextHandle | undefined) {
  let unbind: (() => void) | undefined;
  return {
    ref: (field: TextField | null) => {
      unbind?.();
      unbind = field ? (handle ? bindText(field, handle) : holdEmpty(field)) : undefined;
    },
    followValue: handle ? (changed: () => void) => handle.subscribe(changed) : subscribeToNothing,
    followStatus: handle ? (changed: () => void) => handle.subscribeStatus(changed) : subscribeToNothing,
  };
}

/**
 * Calls `open` once the component has mounted, and closes the handle when it unmounts or `deps` change. While `open`
 * gives undefined, it is loading.
 */
export function useText(open: () => Promise<TextHandle> | undefined, deps: DependencyList): LoadedText {
  const opened =
    useStarted<Loaded<TextHandle>>((provide) => {
      const opening = open();
      opening?.then(
        (value) => provide({ value, error: undefined, loading: false }),
        (error: Error) => provide({ value: undefined, error, loading: false }),
      );
      return () => void opening?.then(closeOnceStored, () => {});
    }, deps) ?? LOADING;
  const handle: TextHandle | undefined = opened.value;
  const { ref, followValue, followStatus } = useMemo(() => storeOf(handle), [handle]);
  const value = useSyncExternalStore(
    followValue,
    () => handle?.value,
    () => undefined,
  );
  const status = useSyncExternalStore(
    followStatus,
    () => handle?.status,
    () => undefined,
  );
  return { value, error: opened.error ?? status?.error, loading: opened.loading, ref, handle, status };
}
