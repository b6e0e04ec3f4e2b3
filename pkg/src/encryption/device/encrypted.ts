// Makes values for the option `encryption`, and gives each open database its cipher.
import { randomBytes } from '../../common/bytes.js';
import { checkFlag } from '../../common/checks.js';
import { badRequest } from '../../common/errors.js';
import { knownOptions } from '../../common/known-options.js';
import type { AttachedBackend, CustomStorage } from '../../runtime/custom-storage.js';
import type { ByteStream, DatabaseCipher, TextChunks } from '../../runtime/database-cipher.js';
import { DeviceEncryption } from '../../runtime/device-encryption.js';
import { RowStorage } from '../../storage/storage.js';
import type { Encryption } from '../../types/encryption.js';
import { KEY_BYTES } from '../cipher.js';
import { type Secret, type SecretOptions, secretOf } from '../keys/secret.js';
import { EncryptedChannel } from './channel.js';
import { EncryptedBackend } from './encrypted-backend.js';
import { decryptExport, encryptExport } from './exports.js';
import { exportKeyOf, unwrapAs, wrapExportKey } from './keyring.js';

/** The options of `encrypted`. */
export type EncryptedOptions = SecretOptions & {
  /** Opens a plain database even if there is no room to encrypt all of it, so that the app can sync and free space. */
  partial?: boolean;
};

function cipherOf(backend: EncryptedBackend): DatabaseCipher {
  return {
    get salt() {
      return backend.head.keyring.salt;
    },
    get isPartial() {
      return backend.head.header.plain !== undefined;
    },
    openChannel: (name) => new EncryptedChannel(name, () => backend.head.keyring.messages),
    rekey: (next) => backend.rekey((next as SecretEncryption).secret),
    encryptExport: (plain) =>
      encryptExport(plain, async () => {
        const { keyring, header } = await backend.readHead();
        return [await exportKeyOf(keyring.root, header.exports.id), header.exports];
      }),
    decryptExport: (file) =>
      decryptExport(file, async function* ({ id, key }) {
        yield exportKeyOf(backend.head.keyring.root, id);
        yield unwrapAs('exports', backend.secret, key);
      }),
  };
}

/** Each of its connections is encrypted. */
class EncryptedStorage extends RowStorage {
  readonly #encrypt: (name: string) => Promise<EncryptedBackend>;

  constructor(stored: RowStorage, secret: Secret, mayStayPartial: boolean) {
    const encrypt = async (name: string) =>
      new EncryptedBackend(await stored.open(name), secret, mayStayPartial);
    super(encrypt, stored.kind);
    this.#encrypt = encrypt;
  }

  override async attach(name: string): Promise<AttachedBackend> {
    const backend = await this.#encrypt(name);
    const attached = await new RowStorage(() => backend, this.kind).attach(name);
    return Object.assign(attached, { cipher: cipherOf(backend) });
  }
}

class SecretEncryption extends DeviceEncryption {
  readonly #secret: Secret;
  readonly #mayStayPartial: boolean;

  constructor(secret: Secret, mayStayPartial: boolean) {
    super();
    [this.#secret, this.#mayStayPartial] = [secret, mayStayPartial];
  }

  get secret(): Secret {
    return this.#secret;
  }

  over(storage: unknown): CustomStorage {
    if (storage !== 'indexeddb' && storage !== 'memory' && !(storage instanceof RowStorage))
      throw badRequest("The option `storage` must be 'indexeddb', 'memory', or what `sqlite` gives.");
    return new EncryptedStorage(RowStorage.from(storage), this.#secret, this.#mayStayPartial);
  }

  encryptExport(plain: ByteStream): ByteStream {
    return encryptExport(plain, async () => {
      const root = randomBytes(KEY_BYTES);
      const wrapped = await wrapExportKey(this.#secret, root);
      return [await exportKeyOf(root, wrapped.id), wrapped];
    });
  }

  decryptExport(file: TextChunks): TextChunks {
    const secret = this.#secret;
    return decryptExport(file, async function* ({ key }) {
      yield unwrapAs('exports', secret, key);
    });
  }
}

/**
 * Encrypts all that a database stores on the device, as the option `encryption` of `open`. A plain database is
 * encrypted in place. `rekey`, `export` and `import` take the result too.
 */
export function encrypted(options: EncryptedOptions): Encryption {
  const names = { passphrase: true, key: true, partial: true } as const;
  const { partial = false, ...secret } = knownOptions(options, names, '`encrypted`', {
    password: 'Did you mean `passphrase`?',
  });
  checkFlag(partial, 'partial');
  return new SecretEncryption(secretOf(secret, '`encrypted`'), partial);
}
