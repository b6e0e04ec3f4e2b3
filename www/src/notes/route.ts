// What is open is named in the URL's fragment, so that Back, reloading and links work.
import { useSyncExternalStore } from 'react';

export const LIST_LINK = '#';
export const TRASH_LINK = '#page=trash';

export function linkTo(note: string, page?: 'report'): string {
  return `#${new URLSearchParams({ note, ...(page && { page }) })}`;
}

function subscribe(changed: () => void): () => void {
  addEventListener('hashchange', changed);
  return () => removeEventListener('hashchange', changed);
}

export function useRoute(): { note: string | null; page: string | null } {
  const parts = new URLSearchParams(useSyncExternalStore(subscribe, () => location.hash.slice(1)));
  return { note: parts.get('note'), page: parts.get('page') };
}
