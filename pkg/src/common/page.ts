// What a page tells of its own end. A worker and Node have no such events.

/**
 * Calls `listener` whenever the page may be about to go, which is the last chance to store an edit. Phones send only
 * `visibilitychange`, which also comes when the page shows again. Returns a function that ends it.
 */
export function onPageLeave(listener: (event: Event) => void, more: readonly string[] = []): () => void {
  const [page, types] = [globalThis as Partial<typeof globalThis>, ['pagehide', ...more]];
  const { document } = page;
  document?.addEventListener('visibilitychange', listener);
  for (const type of types) page.addEventListener?.(type, listener);
  return () => {
    document?.removeEventListener('visibilitychange', listener);
    for (const type of types) page.removeEventListener?.(type, listener);
  };
}
