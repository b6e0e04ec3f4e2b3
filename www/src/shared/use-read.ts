import { type DependencyList, useEffect, useState } from 'react';

/** Reads again when `deps` change, and keeps the last result until the new one is in. */
export function useRead<T>(read: () => Promise<T>, deps: DependencyList): T | undefined {
  const [result, setResult] = useState<T>();
  useEffect(() => {
    let isCurrent = true;
    void read().then(
      (value) => isCurrent && setResult(value),
      (error: unknown) => {
        if (isCurrent) throw error;
      },
    );
    return () => void (isCurrent = false);
  }, deps);
  return result;
}
