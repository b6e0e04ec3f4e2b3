'use client';
// React hooks. Whatever they start is started in an effect, so they are safe under StrictMode and on a server.
import { type DependencyList, useEffect, useMemo, useState, useSyncExternalStore } from 'react';
import { badRequest } from '../common/errors.js';
import type { Sync } from '../sync/live-sync.js';
import type { Live } from '../types/live.js';
import type { SyncStatus } from '../types/sync.js';

/** Something that takes a moment to arrive, and may fail. */
export interface Loaded<T> {
  readonly value: T | undefined;
  readonly error: Error | undefined;
  /** True until there is a value or an error, and always on a server. */
  readonly loading: boolean;
}

const LOADING: Loaded<never> = { value: undefined, error: undefined, loading: true };

/** Without them, React would start it again at each render, which that start then causes. */
function checkDeps(deps: DependencyList): DependencyList {
  if (Array.isArray(deps)) return deps as DependencyList;
  throw badRequest("The hook's second argument must be an array of dependencies, as for `useMemo`.");
}

function subscribeToNothing(): () => void {
  return () => {};
}

/** Holds what `start` provides, and hides it from the first render that has other `deps`. */
function useStarted<T>(
  start: (provide: (value: T) => void) => () => void,
  deps: DependencyList,
): T | undefined {
  const run = useMemo(() => ({ start }), checkDeps(deps));
  const [provided, setProvided] = useState<{ run: object; value: T }>();
  useEffect(() => {
    let isCurrent = true;
    const end = run.start((value) => isCurrent && setProvided({ run, value }));
    return () => {
      isCurrent = false;
      setProvided(undefined);
      end();
    };
  }, [run]);
  return provided?.run === run ? provided.value : undefined;
}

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

function storeOf<T>(live: Live<T> | undefined) {
  // React compares snapshots by identity, so there is a new one only when something in it has changed.
  let last: Loaded<T> = LOADING;
  return {
    subscribe: live ? (changed: () => void) => live.subscribe(changed) : subscribeToNothing,
    read: (): Loaded<T> => {
      if (!live) return LOADING;
      const [value, { error, loading }] = [live.getSnapshot(), live];
      if (value !== last.value || error !== last.error || loading !== last.loading)
        last = { value, error, loading };
      return last;
    },
  };
}

/** Follows a live query, which is made again when `deps` change. While `query` gives undefined, it is loading. */
export function useLive<T>(query: () => Live<T> | undefined, deps: DependencyList): Loaded<T> {
  const { subscribe, read } = useMemo(() => storeOf(query()), checkDeps(deps));
  return useSyncExternalStore(subscribe, read, () => LOADING);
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
