// Where the visitor has got to. It is kept, so that a reload finds the devices as they were left.
import { useEffect, useState } from 'react';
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

function loadSession(): Session {
  return (JSON.parse(localStorage.getItem(KEY) ?? 'null') as Session | null) ?? newSession();
}

export function useSession() {
  const [session, setSession] = useState(loadSession);
  useEffect(() => localStorage.setItem(KEY, JSON.stringify(session)), [session]);
  return [session, setSession] as const;
}
