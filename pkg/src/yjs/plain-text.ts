import * as Y from 'yjs';
import { badRequest } from '../common/errors.js';

/** ProseMirror's elements that have no text and stand inside a line. Any other element is a block. */
const LINE_BREAKS = ['hardBreak', 'hard_break'];

function linesOf(type: unknown): string[] {
  if (type instanceof Y.Text) return linesOfText(type);
  if (type instanceof Y.XmlElement && LINE_BREAKS.includes(type.nodeName)) return ['', ''];
  if (!(type instanceof Y.XmlFragment)) return [];
  const children = type.toArray();
  // Beside a text, an element such as a mention or an image is part of the line.
  const isLine = children.length === 0 || children.some((child) => child instanceof Y.Text);
  return isLine ? [children.map((child) => linesOf(child).join('\n')).join('')] : children.flatMap(linesOf);
}

/** Lexical embeds each block in the text of its parent, and Quill embeds its images. */
function linesOfText(text: Y.Text): string[] {
  const parts = (text.toDelta() as { insert: unknown }[]).map(({ insert }) => insert);
  if (parts.length > 0 && parts.every((part) => part instanceof Y.Text)) return parts.flatMap(linesOf);
  return [parts.map((part) => (typeof part === 'string' ? part : linesOf(part).join('\n'))).join('')];
}

/** The words of a `Y.Text` or a `Y.XmlFragment`, without formatting, and with a line break between two blocks. */
export function plainText(type: Y.Text | Y.XmlFragment): string {
  if (!(type instanceof Y.Text || type instanceof Y.XmlFragment))
    throw badRequest('`plainText` takes a Y.Text or a Y.XmlFragment, as `ydoc.getXmlFragment(name)` gives.');
  return linesOf(type).join('\n').toWellFormed();
}
