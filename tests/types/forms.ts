// A draft has the types of its collection.
import { open } from 'settee';
import { createDraft } from 'settee/forms';
import { useDraft } from 'settee/react';
import { z } from 'zod';
import { typeOf } from './expect.js';

const schema = z.object({ title: z.string(), visits: z.number() });
const reports = (await open('typed', { collections: { reports: { schema } } })).collection('reports');

const draft = createDraft(reports, 'r1', { initial: { title: '', visits: 0 } });
typeOf(draft.getSnapshot().value?.visits).is<number | undefined>(true);
draft.set('visits', 1);
draft.update((report) => typeOf(report.title).is<string>(true));
typeOf(useDraft(reports, undefined).value?.title).is<string | undefined>(true);

// @ts-expect-error The member is a number.
draft.set('visits', 'many');
// @ts-expect-error There is no such member.
useDraft(reports, 'r1').field('titel');
