// All that `open` knows of encryption on the device. The rest is in `encryption/device`, which only its users download.
import { badRequest } from '../common/errors.js';
import type { Encryption } from '../types/encryption.js';
import type { CustomStorage } from './custom-storage.js';
import type { ByteStream, ExportCipher, TextChunks } from './database-cipher.js';

/** What `encrypted` makes. */
export abstract class DeviceEncryption implements Encryption, ExportCipher {
  readonly kind = 'encrypted';
  /** Keeps Vue from wrapping it in a proxy, which could not reach its private fields. */
  readonly [Symbol.toStringTag] = 'Encryption';
  abstract over(storage: unknown): CustomStorage;
  abstract encryptExport(plain: ByteStream): ByteStream;
  abstract decryptExport(file: TextChunks): TextChunks;
}

export function checkEncryption(given: unknown, what = 'The option `encryption`'): DeviceEncryption {
  if (given instanceof DeviceEncryption) return given;
  throw badRequest(`${what} must be what \`encrypted\` from settee/encryption gives.`);
}
