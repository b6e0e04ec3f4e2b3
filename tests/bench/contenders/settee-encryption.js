import { encrypted } from 'settee/encryption';
import { create as createWith } from './settee.js';

export { encrypted };
export { open } from 'settee';

export async function create(name, { isEncrypted }) {
  if (!isEncrypted) return createWith(name);
  const key = await crypto.subtle.importKey('raw', new Uint8Array(32), 'AES-GCM', false, [
    'encrypt',
    'decrypt',
  ]);
  return createWith(name, { encryption: encrypted({ key }) });
}
