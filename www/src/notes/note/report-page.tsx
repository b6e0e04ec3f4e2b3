// A note's formatted report. TipTap edits a Yjs document, and Settee's provider keeps that in the note.
import { Editor } from '@tiptap/core';
import Collaboration from '@tiptap/extension-collaboration';
import StarterKit from '@tiptap/starter-kit';
import { useEffect, useRef, useState, useSyncExternalStore } from 'react';
import type { Database } from 'settee';
import { useDatabase, useLive } from 'settee/react';
import { type Provider, connect, plainText } from 'settee/yjs';
import * as Y from 'yjs';
import { Pane } from '../pane';
import { linkTo } from '../route';
import { notesOf, tidy } from '../schema';

const FIELD = 'report';
const FORMATS = [
  { label: 'Bold', name: 'bold', toggle: (editor: Editor) => editor.chain().focus().toggleBold() },
  { label: 'Italic', name: 'italic', toggle: (editor: Editor) => editor.chain().focus().toggleItalic() },
  {
    label: 'Heading',
    name: 'heading',
    toggle: (editor: Editor) => editor.chain().focus().toggleHeading({ level: 3 }),
  },
  {
    label: 'List',
    name: 'bulletList',
    toggle: (editor: Editor) => editor.chain().focus().toggleBulletList(),
  },
];

function RichText({ provider }: { provider: Provider }) {
  const frame = useRef<HTMLDivElement>(null);
  const [state, setState] = useState<{ editor: Editor }>();
  const { error } = useSyncExternalStore(provider.subscribeStatus, () => provider.status);
  useEffect(() => {
    const editor = new Editor({
      element: frame.current,
      extensions: [
        // Yjs has an undo of its own, which leaves other people's edits alone.
        StarterKit.configure({ undoRedo: false, link: false, trailingNode: false }),
        Collaboration.configure({ document: provider.doc, field: FIELD }),
      ],
      editorProps: { attributes: { role: 'textbox', 'aria-multiline': 'true', 'aria-label': 'Report' } },
      // The page's Content Security Policy allows no inline styles.
      injectCSS: false,
      autofocus: 'end',
      onTransaction: ({ editor }) => setState({ editor }),
    });
    setState({ editor });
    return () => editor.destroy();
  }, [provider]);
  const editor = state?.editor;
  return (
    <div className="report">
      <div className="row wrap" role="toolbar" aria-label="Formatting">
        {FORMATS.map(({ label, name, toggle }) => (
          <button
            key={name}
            className="small"
            aria-pressed={editor?.isActive(name) ?? false}
            onClick={() => editor && toggle(editor).run()}
          >
            {label}
          </button>
        ))}
      </div>
      {error && (
        <p className="notice danger" role="alert">
          {error.message}
        </p>
      )}
      <div ref={frame} />
    </div>
  );
}

export default function ReportPage({ db, id }: { db: Database; id: string }) {
  const notes = notesOf(db);
  const { value: note } = useLive(() => notes.live.get(id), [notes, id]);
  const copy = (doc: Y.Doc) => ({ reportText: plainText(doc.getXmlFragment(FIELD)) });
  // The hook suits anything that opens later and has `close`.
  const { value: provider, error } = useDatabase(
    () => connect(notes, id, FIELD, new Y.Doc(), { copy }),
    [notes, id],
  );
  return (
    <Pane label="Report" back={{ href: linkTo(id), label: 'Back to the note' }}>
      <h2 className="heading">{tidy(note ?? {}).title || 'Untitled'}</h2>
      {error && <p className="notice danger">{error.message}</p>}
      {provider && <RichText provider={provider} />}
    </Pane>
  );
}
