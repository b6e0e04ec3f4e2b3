// A text handle's path is checked against the schema, and it fits the DOM and React.
import type { RefCallback } from 'react';
import { type TextEvent, open } from 'settee';
import { bindText } from 'settee/dom';
import { useText } from 'settee/react';
import { z } from 'zod';
import { typeOf } from './expect.js';

const schema = z.object({ body: z.string(), visits: z.number() });
const reports = (await open('typed', { collections: { reports: { schema } } })).collection('reports');
const body = await reports.text('r1', ['body'], { scope: 'north' });

typeOf(body.undo()).is<TextEvent | undefined>(true);
typeOf(body.indexOf(body.cursor(0))).is<number | undefined>(true);
typeOf(bindText(document.createElement('input'), body)).is<() => void>(true);
useText(() => reports.text('r1', ['body']), []).ref satisfies RefCallback<HTMLTextAreaElement>;

// @ts-expect-error There is no such member.
await reports.text('r1', ['bdoy']);
// @ts-expect-error It is no string.
await reports.text('r1', ['visits']);
// @ts-expect-error Only a field can be bound.
bindText(document.body, body);
