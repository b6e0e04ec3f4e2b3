// What the users of Web Locks share.
import { utf8 } from './bytes.js';

/** Node and pages that are not served securely have no locks. Each then does the job itself, which is as safe. */
export function hasWebLocks(): boolean {
  return (globalThis.navigator as Navigator | undefined)?.locks !== undefined;
}

/** A lock's name for something that may be secret. Wherever there are locks, the platform can hash. */
export async function lockNameFor(purpose: string, secret: string): Promise<string> {
  const digest = await crypto.subtle.digest('SHA-256', utf8(secret));
  return `settee-${purpose}:${new Uint32Array(digest).join('-')}`;
}
