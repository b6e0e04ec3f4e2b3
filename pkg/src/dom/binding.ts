// Keeps an input or a textarea and a text handle in step.
import type { TextEvent, TextHandle, TextSelection } from '../types/text.js';
import { Alignment } from './alignment.js';
import { fieldEdit } from './field-edit.js';

/** An element that a text can be bound to. */
export type TextField = HTMLInputElement | HTMLTextAreaElement;

/** The units that a field drops from its value. A textarea also shows a lone "\r" as "\n". */
const HIDDEN = { textarea: /\r(?=\n)/g, input: /[\r\n]/g };
/** The kinds of input that are an undo step of their own, however little they change. */
const SEPARATE = /^(insertFrom(Paste|Yank|Drop)|insertReplacementText|deleteBy(Cut|Drag))/;

/** Which way a key press asks to go, if it does. On a keyboard with no Latin letters, the key's place counts. */
function historyKey({
  key,
  code,
  ctrlKey,
  metaKey,
  shiftKey,
  altKey,
}: KeyboardEvent): 'undo' | 'redo' | undefined {
  if (ctrlKey === metaKey || altKey) return undefined;
  const letter = /^[ -~]$/.test(key) ? key.toUpperCase() : code.replace('Key', '');
  if (letter === 'Z') return shiftKey ? 'redo' : 'undo';
  return letter === 'Y' && ctrlKey && !shiftKey ? 'redo' : undefined;
}

export class Binding {
  readonly #field: TextField;
  readonly #handle: TextHandle;
  readonly #hidden: RegExp;
  readonly #bound = new AbortController();
  /** The text as of the last event. The handle is ahead of it while other events wait their turn. */
  #text: string;
  /** The field's value as of the last input. */
  #shown = '';
  #alignment: Alignment;
  /** What was selected before the input that is under way. */
  #selected: TextSelection | undefined;
  /** Where the last input left the caret. */
  #typedAt: number | undefined;
  #lastInputType = '';
  #composition: { hasInput: boolean } | undefined;
  #hasLockedField = false;

  constructor(field: TextField, handle: TextHandle) {
    [this.#field, this.#handle, this.#text] = [field, handle, handle.value];
    this.#hidden = HIDDEN[field.localName as keyof typeof HIDDEN];
    this.#alignment = new Alignment(this.#text, this.#hidden);
    this.#render();

    const { signal } = this.#bound;
    const on = <Type extends keyof HTMLElementEventMap>(
      type: Type,
      listener: (event: HTMLElementEventMap[Type]) => void,
    ) => (field as HTMLElement).addEventListener(type, listener, { signal });
    // The browser's own history knows nothing of others' edits, and would take them back too.
    on('keydown', (event) => event.isComposing || this.#revert(event, historyKey(event)));
    on('beforeinput', (event) => this.#prepare(event));
    on('input', (event) => this.#takeInput((event as Partial<InputEvent>).inputType ?? ''));
    on('compositionstart', () => (this.#composition = { hasInput: false }));
    on('compositionend', () => this.#endComposition());
    for (const stop of [
      handle.subscribe((event) => this.#follow(event)),
      handle.subscribeStatus(({ closed }) => closed && this.#lock()),
    ])
      signal.addEventListener('abort', stop);
  }

  unbind(): void {
    this.#bound.abort();
    if (this.#hasLockedField) this.#field.readOnly = this.#hasLockedField = false;
  }

  /** Nothing could be kept of what was typed into it. */
  #lock(): void {
    if (!this.#field.readOnly) this.#field.readOnly = this.#hasLockedField = true;
  }

  #selection(): TextSelection {
    const [start, end] = [this.#field.selectionStart ?? 0, this.#field.selectionEnd ?? 0];
    const isBackward = this.#field.selectionDirection === 'backward';
    return isBackward ? { anchor: end, head: start } : { anchor: start, head: end };
  }

  /** A selection keeps to its own letters. A caret keeps to the one on its left, or at the start of a line to the line. */
  #inText({ anchor, head }: TextSelection): TextSelection {
    const alignment = this.#alignment;
    if (anchor === head) {
      const [left, right] = [alignment.toText(head), alignment.toText(head, true)];
      const startsLine = head !== this.#typedAt && (head === 0 || this.#shown[head - 1] === '\n');
      const caret = startsLine && this.#text[right - 1] === '\n' ? right : left;
      return { anchor: caret, head: caret };
    }
    const end = alignment.toText(Math.max(anchor, head));
    const start = Math.min(alignment.toText(Math.min(anchor, head), true), end);
    return anchor < head ? { anchor: start, head: end } : { anchor: end, head: start };
  }

  #revert(event: Event, direction: 'undo' | 'redo' | undefined): void {
    if (!direction || event.defaultPrevented || this.#field.readOnly) return;
    event.preventDefault();
    this.#handle[direction]({ origin: this });
  }

  #prepare(event: InputEvent): void {
    if (event.inputType === 'historyUndo') return this.#revert(event, 'undo');
    if (event.inputType === 'historyRedo') return this.#revert(event, 'redo');
    this.#selected = this.#selection();
  }

  #takeInput(inputType: string): void {
    const [{ value, selectionEnd }, selected] = [this.#field, this.#selected];
    this.#selected = undefined;
    // Typing a letter over the same letter changes nothing, and neither does an input that is reported twice.
    if (value === this.#shown) return;
    // What is dropped goes where the pointer is, and not where the selection was.
    const replaced = inputType === 'insertFromDrop' ? undefined : selected;
    const edit = fieldEdit(this.#shown, value, selectionEnd ?? 0, replaced);
    const [selection, undo] = [selected && this.#inText(selected), this.#undoOption(inputType)];
    // Some systems send a surrogate pair in two inputs. The second then replaces the stand-in for the first.
    const patches = this.#alignment.editField({ ...edit, insert: edit.insert.toWellFormed() });
    [this.#shown, this.#typedAt] = [value, selectionEnd ?? undefined];
    try {
      this.#handle.edit(patches, { origin: this, selection, undo });
    } catch (refusal) {
      this.#render(selection);
      throw refusal;
    }
  }

  /** A composed word is one step, and so is a drag from one place to another. */
  #undoOption(inputType: string): 'join' | 'separate' | undefined {
    const [composition, last] = [this.#composition, this.#lastInputType];
    this.#lastInputType = inputType;
    if (composition?.hasInput) return 'join';
    if (composition) composition.hasInput = true;
    if (inputType === 'insertFromDrop' && last === 'deleteByDrag') return 'join';
    return SEPARATE.test(inputType) ? 'separate' : undefined;
  }

  #endComposition(): void {
    // Some browsers report the last input only after this.
    this.#takeInput('insertCompositionText');
    this.#composition = undefined;
    this.#render(this.#inText(this.#selection()));
  }

  #follow({ patches, cause, origin, selection }: TextEvent): void {
    for (const { index, deleteCount, insert } of patches)
      this.#text = this.#text.slice(0, index) + insert + this.#text.slice(index + deleteCount);
    if (origin === this && cause === 'edit') return;
    for (const patch of patches) this.#alignment.editText(patch);
    if (this.#composition) return;
    this.#render(((origin ?? this) === this && selection) || this.#inText(this.#selection()));
  }

  /** Shows the text as it is, with a selection that is given in its indexes. */
  #render(selection?: TextSelection): void {
    const field = this.#field;
    const { scrollTop, scrollLeft, value } = field;
    const wasTyping = this.#typedAt === field.selectionEnd;
    this.#alignment = new Alignment(this.#text, this.#hidden);
    this.#shown = this.#text.replace(this.#hidden, '').replaceAll('\r', '\n');
    if (value !== this.#shown) {
      const { index, deleteCount, insert } = fieldEdit(value, this.#shown, 0);
      field.setRangeText(insert, index, index + deleteCount);
    }
    if (selection) {
      const [anchor, head] = [
        this.#alignment.toField(selection.anchor),
        this.#alignment.toField(selection.head),
      ];
      const now = this.#selection();
      if (now.anchor !== anchor || now.head !== head)
        field.setSelectionRange(
          Math.min(anchor, head),
          Math.max(anchor, head),
          head < anchor ? 'backward' : 'forward',
        );
      this.#typedAt = wasTyping ? head : undefined;
    }
    Object.assign(field, { scrollTop, scrollLeft });
  }
}
