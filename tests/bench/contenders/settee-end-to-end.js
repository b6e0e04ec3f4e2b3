import { open } from 'settee';
import { endToEnd } from 'settee/encryption';

export async function openWith(name, rawKey) {
  if (!rawKey) return open(name);
  const key = await crypto.subtle.importKey('raw', new Uint8Array(rawKey), 'AES-GCM', false, [
    'encrypt',
    'decrypt',
  ]);
  return open(name, { endToEnd: endToEnd(() => [key]) });
}
