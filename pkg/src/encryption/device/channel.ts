// A channel between tabs whose messages only a tab with the database's key can read or make.
import { type Bytes, utf8 } from '../../common/bytes.js';
import { bytesOf } from '../../common/file-data.js';
import type { Channel } from '../../common/leader-election.js';
import { decrypt, encrypt } from '../cipher.js';

/** Messages are padded to a multiple of this, so that their lengths say little. */
const BLOCK = 256;

export class EncryptedChannel implements Channel {
  onmessage: Channel['onmessage'] = null;
  readonly #channel: BroadcastChannel;
  readonly #key: () => CryptoKey;
  readonly #context: Bytes;
  /** The platform may finish a later message first, so each waits for the one before. */
  #sent = Promise.resolve();
  #received = Promise.resolve();

  constructor(name: string, key: () => CryptoKey) {
    this.#channel = new BroadcastChannel(name);
    this.#key = key;
    this.#context = utf8(name);
    this.#channel.onmessage = ({ data }: MessageEvent<unknown>) => {
      this.#received = this.#received.then(() => this.#receive(data)).catch(() => {});
    };
  }

  postMessage(message: unknown): void {
    const json = utf8(JSON.stringify(message));
    const padded = new Uint8Array(Math.ceil(json.length / BLOCK) * BLOCK).fill(' '.charCodeAt(0));
    padded.set(json);
    const send = async () => this.#channel.postMessage(await encrypt(this.#key(), padded, this.#context));
    // No sender relies on one message: each is repeated, or answered by a later one.
    this.#sent = this.#sent.then(send).catch(() => {});
  }

  close(): void {
    this.onmessage = null;
    void this.#sent.then(() => this.#channel.close());
  }

  async #receive(data: unknown): Promise<void> {
    const bytes = bytesOf(data) as Bytes | undefined;
    const json = bytes && (await decrypt(this.#key(), bytes, this.#context));
    if (json)
      this.onmessage?.(
        new MessageEvent('message', { data: JSON.parse(new TextDecoder().decode(json)) as unknown }),
      );
  }
}
