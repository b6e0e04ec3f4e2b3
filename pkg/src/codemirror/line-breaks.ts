// Keeps "\r\n" as the two units that the handle has, and lets it look and act like one line break.
import { EditorSelection, EditorState, type Extension, Prec, type Range, type Text } from '@codemirror/state';
import { Decoration, type DecorationSet, EditorView } from '@codemirror/view';

const HIDDEN = /* @__PURE__ */ Decoration.replace({});

const isInsideBreak = (doc: Text, index: number) =>
  index > 0 && doc.sliceString(index - 1, index + 1) === '\r\n';

/** The first `length` units of each "\r\n" in view. */
function breaksInView({ state: { doc }, visibleRanges }: EditorView, length: number): DecorationSet {
  const ranges: Range<Decoration>[] = [];
  let index = 0;
  for (const { from, to } of visibleRanges)
    for (index = Math.max(index, from); index <= to; index++) {
      index = doc.lineAt(index).to;
      if (isInsideBreak(doc, index)) ranges.push(HIDDEN.range(index - 1, index - 1 + length));
    }
  return Decoration.set(ranges);
}

export function lineBreaks(): Extension {
  return [
    Prec.highest([
      EditorState.lineSeparator.of('\n'),
      EditorView.decorations.of((view) => breaksInView(view, 1)),
    ]),
    EditorView.atomicRanges.of((view) => breaksInView(view, 2)),
    EditorView.clipboardInputFilter.of((text) => text.replace(/\r\n?/g, '\n')),
    EditorState.transactionFilter.of((transaction) => {
      const { newDoc, newSelection } = transaction;
      const outside = (index: number) => index - Number(isInsideBreak(newDoc, index));
      const { ranges, mainIndex } = newSelection;
      if (ranges.every(({ anchor, head }) => outside(anchor) === anchor && outside(head) === head))
        return transaction;
      const moved = ranges.map(({ anchor, head, goalColumn }) =>
        EditorSelection.range(outside(anchor), outside(head), goalColumn),
      );
      return [transaction, { selection: EditorSelection.create(moved, mainIndex), sequential: true }];
    }),
  ];
}
