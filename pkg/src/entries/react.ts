'use client';
// React hooks. Whatever they start is started in an effect, so they are safe under StrictMode and on a server.
import { type DependencyList, useEffect, useMemo, useRef, useSyncExternalStore } from 'react';
import { checkFlag } from '../common/checks.js';
import { knownOptions } from '../common/known-options.js';
import { LOADING, type Loaded, checkDeps, subscribeToNothing, useStarted } from '../react/started.js';
import type { Sync } from '../sync/live-sync.js';
import type { Live, LivePage } from '../types/live.js';
import type { SyncStatus } from '../types/sync.js';

export type { Loaded };
export type * from '../types/forms.js';
export { type FieldProps, type LoadedDraft, useDraft } from '../react/use-draft.js';
export { type LoadedText, useText } from '../react/use-text.js';

/** Calls `open` once the component has mounted, and closes the database when it unmounts or `deps` change. */
export function useDatabase<Db extends { close(): Promise<void> }>(
  open: () => Promise<Db>,
  deps: DependencyList,
): Loaded<Db> {
  const opened = useStarted<Loaded<Db>>((provide) => {
    const opening = open();
    opening.then(
      (value) => provide({ value, error: undefined, loading: false }),
      (error: Error) => provide({ value: undefined, error, loading: false }),
    );
    return () => {
      // Either failure has reached the app already, and the component is gone.
      opening.then((db) => db.close()).catch(() => {});
    };
  }, deps);
  return opened ?? LOADING;
}

/** The options of `useLive`. */
export interface LiveOptions {
  /**
   * Whether the last value stays, with `loading` true, while that of new `deps` loads. By default it does for a list or
   * a `compute` that follows one of the same kind, over the same collection and view of the same database.
   */
  keepPrevious?: boolean;
}

/** What `useLive` gives for a `live.page`. */
export interface LoadedPage<T> extends Loaded<T> {
  /** Adds a page. It does nothing while the first is loading. */
  readonly more: () => Promise<void>;
}

type Followed<T> = Live<T> & { lineage?: unknown[]; more?: () => Promise<void> };

/** What the last render showed. */
interface Shown<T> {
  value: T | undefined;
  lineage: unknown[] | undefined;
}

/** A page may not be known yet, and a component can call `more` all the same. It is no member to compare or to log. */
function withMore<T>(loaded: Loaded<T>, more = async () => {}): Loaded<T> {
  return Object.defineProperty({ ...loaded }, 'more', { value: more });
}

const WAITING = /* @__PURE__ */ withMore(LOADING);

function storeOf<T>(
  live: Followed<T> | undefined,
  shown: Shown<T> | undefined,
  { keepPrevious }: LiveOptions,
) {
  const lineage = live?.lineage;
  const keeps = keepPrevious ?? lineage?.every((part, index) => part === shown?.lineage?.[index]);
  let previous = keeps ? shown?.value : undefined;
  // React compares snapshots by identity, so there is a new one only when something in it has changed.
  let last: Loaded<T> = WAITING;
  return {
    lineage,
    subscribe: live ? (changed: () => void) => live.subscribe(changed) : subscribeToNothing,
    read: (): Loaded<T> => {
      const { error, loading } = live ?? LOADING;
      if (!loading) previous = undefined;
      const value = loading ? previous : live?.getSnapshot();
      if (value !== last.value || error !== last.error || loading !== last.loading)
        last = withMore({ value, error, loading }, live?.more);
      return last;
    },
  };
}

/** Follows a live query, which is made again when `deps` change. While `query` gives undefined, it is loading. */
export function useLive<T>(
  query: () => (Live<T> & Pick<LivePage, 'more'>) | undefined,
  deps: DependencyList,
  options?: LiveOptions,
): LoadedPage<T>;
export function useLive<T>(
  query: () => Live<T> | undefined,
  deps: DependencyList,
  options?: LiveOptions,
): Loaded<T>;
export function useLive<T>(
  query: () => Live<T> | undefined,
  deps: DependencyList,
  given?: LiveOptions,
): Loaded<T> {
  const options = knownOptions(given, { keepPrevious: true }, '`useLive`');
  checkFlag(options.keepPrevious ?? true, 'keepPrevious');
  const shown = useRef<Shown<T> | undefined>(undefined);
  const { lineage, subscribe, read } = useMemo(
    () => storeOf(query(), shown.current, options),
    checkDeps(deps),
  );
  const loaded = useSyncExternalStore(subscribe, read, () => WAITING);
  useEffect(() => void (shown.current = { value: loaded.value, lineage }), [loaded, lineage]);
  return loaded;
}

/** Calls `start` once the component has mounted, and stops that sync when it unmounts or `deps` change. */
export function useSync(start: () => Sync | undefined, deps: DependencyList): Sync | undefined {
  return useStarted<Sync | undefined>((provide) => {
    const sync = start();
    provide(sync);
    return () => void sync?.stop();
  }, deps);
}

/** Follows the status of a live sync. It is undefined while there is no sync, and on a server. */
export function useSyncStatus(sync: Sync | undefined): SyncStatus | undefined {
  return useSyncExternalStore(
    sync?.subscribe ?? subscribeToNothing,
    () => sync?.status,
    () => undefined,
  );
}
