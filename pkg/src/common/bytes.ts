// Bytes, and their forms as text.
import { badRequest } from './errors.js';

export type Bytes = Uint8Array<ArrayBuffer>;

const ARGUMENTS_AT_ONCE = 2 ** 13;

export function randomBytes(length: number): Bytes {
  return crypto.getRandomValues(new Uint8Array(length));
}

export function utf8(text: string): Bytes {
  return new TextEncoder().encode(text);
}

export function joinBytes(...parts: Uint8Array[]): Bytes {
  const joined = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  parts.reduce((start, part) => (joined.set(part, start), start + part.length), 0);
  return joined;
}

export function toHex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
}

/** One character for each byte. */
export function toLatin1(bytes: Uint8Array): string {
  let text = '';
  // In stretches, since a call takes only so many arguments. `apply` is quicker than spreading.
  for (let at = 0; at < bytes.length; at += ARGUMENTS_AT_ONCE)
    text += String.fromCharCode.apply(
      null,
      bytes.subarray(at, at + ARGUMENTS_AT_ONCE) as unknown as number[],
    );
  return text;
}

export function fromLatin1(text: string): Bytes {
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

export function toBase64(bytes: Uint8Array): string {
  return btoa(toLatin1(bytes));
}

/** `atob` alone passes over spaces and missing padding, and would so make bytes of plain text. */
export function fromBase64(text: string): Bytes {
  const unwrapped = text.replace(/[\r\n]/g, '');
  const isBase64 = unwrapped.length % 4 === 0 && !/[^A-Za-z0-9+/=]|=[^=]|===/.test(unwrapped);
  if (isBase64) return fromLatin1(atob(unwrapped));
  throw badRequest(
    'A file given as a string must be base64, with its padding, or a data URL. Put text in a Blob.',
  );
}
