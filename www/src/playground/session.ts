// Where the visitor has got to. It is kept where a reload finds it, and where every tab follows it: the tabs share the
// two databases, so a device is offline only if it is so in all of them.
import { useMemo, useSyncExternalStore } from 'react';
import type { Side } from './devices';

const KEY = 'settee-playground';

export interface Session {
  /** The id of both the item and the plain document. Starting over takes a new one. */
  id: string;
  online: Record<Side, boolean>;
}

export function newSession(): Session {
  return { id: crypto.randomUUID(), online: { A: true, B: true } };
}

function readSession(): string {
  if (!localStorage.getItem(KEY)) localStorage.setItem(KEY, JSON.stringify(newSession()));
  return localStorage.getItem(KEY) as string;
}

export function writeSession(session: Session): void {
  localStorage.setItem(KEY, JSON.stringify(session));
  // The browser tells only the other tabs.
  dispatchEvent(new StorageEvent('storage'));
}

function subscribe(changed: () => void): () => void {
  addEventListener('storage', changed);
  return () => removeEventListener('storage', changed);
}

export function useSession(): Session {
  const text = useSyncExternalStore(subscribe, readSession);
  return useMemo(() => JSON.parse(text) as Session, [text]);
}
