import { badRequest } from '../common/errors.js';
import type { TextHandle } from '../types/text.js';
import { Binding, type TextField } from './binding.js';

/**
 * Shows a text in an input or a textarea, and records what the user does there. The caret and the selection keep their
 * places under others' edits. Returns a function that unbinds it, and leaves the handle open.
 */
export function bindText(field: TextField, handle: TextHandle): () => void {
  const { localName, selectionStart } = Object(field) as Partial<TextField>;
  if ((localName !== 'input' && localName !== 'textarea') || typeof selectionStart !== 'number')
    throw badRequest(
      '`bindText` takes a textarea, or an input of the type text, search, tel, url or password.',
    );
  if (typeof (handle as Partial<TextHandle> | undefined)?.subscribeStatus !== 'function')
    throw badRequest(
      '`bindText` takes a text handle as its second argument. Await `collection.text()` for one.',
    );
  const binding = new Binding(field, handle);
  return () => binding.unbind();
}
