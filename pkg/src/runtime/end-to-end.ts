// What the rest of the package knows of end-to-end encryption, whose code only `settee/encryption` loads.
import { badRequest } from '../common/errors.js';
import type { RecordCipher } from '../generated/engine.js';
import type { EndToEnd } from '../types/end-to-end.js';
import type { Connection } from './connection.js';

export abstract class EndToEndEncryption implements EndToEnd {
  readonly kind = 'endToEnd';

  abstract readonly cipher: RecordCipher;

  abstract unlock(): Promise<void>;

  /** Has the database's syncs go through it, from now on. */
  abstract attach(connection: Connection): Promise<void>;
}

/** The connections that were opened end to end. */
export const endToEndConnections = /* @__PURE__ */ new WeakSet<Connection>();

export function isEndToEnd(connection: Connection | undefined): boolean {
  return connection !== undefined && endToEndConnections.has(connection.origin ?? connection);
}

export function checkEndToEnd(option: unknown): EndToEndEncryption | undefined {
  if (option === undefined || option instanceof EndToEndEncryption) return option;
  throw badRequest('The option `endToEnd` must be what `endToEnd` from `settee/encryption` gives.');
}
