// The open note is named in the URL's fragment, so that Back, reloading and links work.
import { useSyncExternalStore } from 'react';

export const LIST_LINK = '#';

export function linkTo(id: string): string {
  return `#${new URLSearchParams({ note: id })}`;
}

function subscribe(changed: () => void): () => void {
  addEventListener('hashchange', changed);
  return () => removeEventListener('hashchange', changed);
}

export function useOpenNoteId(): string | null {
  return useSyncExternalStore(subscribe, () => new URLSearchParams(location.hash.slice(1)).get('note'));
}
