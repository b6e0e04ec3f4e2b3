// A provider's copy has the types of its collection.
import { open } from 'settee';
import { type Provider, connect, plainText } from 'settee/yjs';
import * as Y from 'yjs';
import { z } from 'zod';
import { typeOf } from './expect.js';

const db = await open('typed', { collections: { reports: { schema: z.object({ words: z.string() }) } } });
const [reports, ydoc] = [db.collection('reports'), new Y.Doc()];

const copy = (doc: Y.Doc) => ({ words: plainText(doc.getXmlFragment('default')) });
typeOf(await connect(reports, 'r1', 'report', ydoc, { copy })).is<Provider>(true);

// @ts-expect-error The member is a string.
await connect(reports, 'r1', 'report', ydoc, { copy: () => ({ words: 3 }) });
