// What the hooks share.
import { type DependencyList, useEffect, useMemo, useState } from 'react';
import { badRequest } from '../common/errors.js';

/** Something that takes a moment to arrive, and may fail. */
export interface Loaded<T> {
  readonly value: T | undefined;
  readonly error: Error | undefined;
  /** True until there is a value or an error, and always on a server. */
  readonly loading: boolean;
}

export const LOADING: Loaded<never> = { value: undefined, error: undefined, loading: true };

/** Without them, React would start it again at each render, which that start then causes. */
export function checkDeps(deps: DependencyList): DependencyList {
  if (Array.isArray(deps)) return deps as DependencyList;
  throw badRequest("The hook's second argument must be an array of dependencies, as for `useMemo`.");
}

export function subscribeToNothing(): () => void {
  return () => {};
}

/** Holds what `start` provides, and hides it from the first render that has other `deps`. */
export function useStarted<T>(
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
