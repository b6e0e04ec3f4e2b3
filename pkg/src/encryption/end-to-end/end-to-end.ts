// The option `endToEnd`, and its life with each database that is opened with it.
import { checkFunction } from '../../common/checks.js';
import { fromEngine } from '../../common/errors.js';
import type { Connection } from '../../runtime/connection.js';
import { EndToEndEncryption, endToEndConnections } from '../../runtime/end-to-end.js';
import type { EndToEnd } from '../../types/end-to-end.js';
import { subtle } from '../cipher.js';
import { Envelopes } from './envelopes.js';
import { type KeySource, Keyring } from './keyring.js';

/** How long `open` waits for the app's function, which may itself be waiting for `open`. */
const PATIENCE = 1000;

/** Closing does not wait for it, since the app's function may never answer. */
function unlock(connection: Connection): Promise<void> {
  return connection.use((engine) => engine.unlock()).catch((thrown) => Promise.reject(fromEngine(thrown)));
}

class ScopeEncryption extends EndToEndEncryption {
  /** Keeps Vue from wrapping it in a proxy, which could not reach its private fields. */
  readonly [Symbol.toStringTag] = 'EndToEnd';
  readonly cipher: Envelopes;
  readonly #keyring: Keyring;
  readonly #connections = new Set<Connection>();

  constructor(source: KeySource) {
    super();
    this.#keyring = new Keyring(source);
    this.cipher = new Envelopes(this.#keyring);
  }

  async unlock(): Promise<void> {
    for (const connection of this.#connections) await unlock(connection);
  }

  async attach(connection: Connection): Promise<void> {
    const mark = () => connection.call((engine) => engine.requireCipher(this.cipher));
    await mark();
    endToEndConnections.add(connection);
    this.#connections.add(connection);
    connection.observe({
      // The browser has evicted the data, and the mark with it. A failure here is one that every write meets too.
      lost: () => void mark().catch(() => {}),
      closing: () => void this.#connections.delete(connection),
    });
    await new Promise<void>((resolve) => {
      const end = () => (clearInterval(timer), resolve());
      const timer = setInterval(() => this.#keyring.hasWaited(PATIENCE) && end(), PATIENCE / 4);
      // What is on the device can be read without keys. The next sync tries again, and reports a failure.
      unlock(connection).then(end, end);
    });
  }
}

/**
 * For the option `endToEnd` of `open`, `remote`, `consume` and `publish`. `keysOf` gives a scope's keys, newest first,
 * or nothing if this device cannot read that scope. It is asked again for each batch, so it should be quick.
 */
export function endToEnd(keysOf: KeySource): EndToEnd {
  subtle();
  return new ScopeEncryption(checkFunction(keysOf, 'argument of `endToEnd`'));
}
