// Connects CodeMirror 6 to a text handle.
import { EditorState, type Extension, Facet, Prec, StateField } from '@codemirror/state';
import { type Command, EditorView, ViewPlugin, keymap } from '@codemirror/view';
import { Binding, closing } from '../codemirror/binding.js';
import { lineBreaks } from '../codemirror/line-breaks.js';
import { badRequest } from '../common/errors.js';
import { typeName } from '../common/realms.js';
import type { TextHandle } from '../types/text.js';

const plugins = /* @__PURE__ */ Facet.define<ViewPlugin<Binding>>();

function revert(view: EditorView, direction: 'undo' | 'redo'): boolean {
  const [plugin] = view.state.facet(plugins);
  return (plugin && view.plugin(plugin)?.revert(direction)) ?? false;
}

/** Takes back this user's last step, and leaves others' edits alone. Returns whether there was one. */
export const undo: Command = (view) => revert(view, 'undo');

/** Makes the step that `undo` took back again. Returns whether there was one. */
export const redo: Command = (view) => revert(view, 'redo');

/** CodeMirror's own history may be there too, as in `basicSetup`. It must not get its turn, even with nothing to undo. */
const handled = (command: Command) => (view: EditorView) => command(view) || true;

/**
 * An extension that keeps the editor and the text in step, with the keys for undo and redo. Give the editor
 * `handle.value` as its `doc`. It does not close the handle.
 */
export function collaborate(handle: TextHandle, ...none: []): Extension {
  if (typeName(handle) !== 'TextHandle')
    throw badRequest('`collaborate` takes a text handle, as `await collection.text(id, path)` gives.');
  if (none.length > 0) throw badRequest('`collaborate` takes no options.');
  const plugin = ViewPlugin.define((view) => new Binding(view, handle));
  const isClosed = StateField.define({
    create: () => handle.status.closed,
    update: (closed, { effects }) => closed || effects.some((effect) => effect.is(closing)),
    provide: (field) =>
      Prec.highest(EditorState.readOnly.computeN([field], (state) => (state.field(field) ? [true] : []))),
  });
  const keys = keymap.of([
    { key: 'Mod-z', run: handled(undo), shift: handled(redo) },
    { win: 'Ctrl-y', linux: 'Ctrl-y', run: handled(redo) },
  ]);
  const menu = EditorView.domEventHandlers({
    beforeinput: ({ inputType }, view) =>
      /^history(Undo|Redo)$/.test(inputType) && handled(inputType === 'historyUndo' ? undo : redo)(view),
  });
  return [Prec.highest([plugin, keys, menu]), plugins.of(plugin), isClosed, lineBreaks()];
}
