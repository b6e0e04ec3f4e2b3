// The options of encryption and signing out.
import { destroy, open } from 'settee';
import { createKey, createKeyPair, encrypted, signOut, unwrapKey, wrapKey } from 'settee/encryption';

const [key, pair] = [await createKey(), await createKeyPair()];
const db = await open('field', { encryption: encrypted({ passphrase: 'a' }), collections: { notes: {} } });
await db.rekey(encrypted({ key }));
await db.import(db.export({ encryption: false }), { encryption: encrypted({ key }) });
await unwrapKey(await wrapKey(key, { to: pair.publicKey, from: pair }), { to: pair, from: pair.publicKey });
await signOut(db, 'url', { destroy: true, discard: (unsent) => unsent.every(({ refused }) => refused) });
await destroy('field');

// @ts-expect-error It takes one of the two.
encrypted({ passphrase: 'a', key });
// @ts-expect-error The passphrase goes to `encrypted`.
await open('field', { encryption: { passphrase: 'a' } });
// @ts-expect-error A key for a member needs its sender.
await wrapKey(key, { to: pair.publicKey });
// @ts-expect-error The answer must come at once.
await signOut(db, 'url', { destroy: true, discard: async () => true });
