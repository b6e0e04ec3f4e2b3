import { LexicalCollaboration } from '@lexical/react/LexicalCollaborationContext';
import { CollaborationPlugin } from '@lexical/react/LexicalCollaborationPlugin';
import { LexicalComposer } from '@lexical/react/LexicalComposer';
import { ContentEditable } from '@lexical/react/LexicalContentEditable';
import { LexicalErrorBoundary } from '@lexical/react/LexicalErrorBoundary';
import { RichTextPlugin } from '@lexical/react/LexicalRichTextPlugin';
import * as monaco from 'monaco-editor/esm/vs/editor/editor.api.js';
import Quill from 'quill';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { open } from 'settee';
import { connect, plainText } from 'settee/yjs';
import { MonacoBinding } from 'y-monaco';
import { QuillBinding } from 'y-quill';
import * as Y from 'yjs';
import { providerFactory } from './lexical-provider.js';

const reports = (await open('editors')).collection('reports');
await reports.seed('r1', { title: 'Roof' });
const place = (id) => document.body.appendChild(Object.assign(document.createElement('div'), { id }));
const textOf = async (name) => (await connect(reports, 'r1', name, new Y.Doc())).doc.getText();

const quill = new Quill(place('quill'));
new QuillBinding(await textOf('quill'), quill);

// Its worker only makes suggestions.
window.MonacoEnvironment = { getWorker: () => new Worker(URL.createObjectURL(new Blob([]))) };
const code = monaco.editor.create(place('monaco'), { dimension: { width: 400, height: 100 } });
new MonacoBinding(await textOf('monaco'), code.getModel(), new Set([code]));

const onError = (error) => reportError(error);
createRoot(place('lexical')).render(
  <StrictMode>
    <LexicalCollaboration>
      <LexicalComposer initialConfig={{ namespace: 'test', editorState: null, onError }}>
        <RichTextPlugin contentEditable={<ContentEditable />} ErrorBoundary={LexicalErrorBoundary} />
        <CollaborationPlugin
          id="lexical"
          providerFactory={providerFactory(reports, 'r1')}
          shouldBootstrap={false}
        />
      </LexicalComposer>
    </LexicalCollaboration>
  </StrictMode>,
);

const lines = (selector) =>
  [...document.querySelectorAll(`${selector} p`)].map((line) => line.innerText).join('\n');
window.editors = {
  quill: { focus: () => quill.setSelection(quill.getLength() - 1), text: () => lines('#quill') },
  monaco: {
    focus: () => (code.setPosition(code.getModel().getFullModelRange().getEndPosition()), code.focus()),
    text: () => code.getValue(),
  },
  lexical: {
    focus: () => document.querySelector('#lexical [contenteditable]').focus(),
    text: () => lines('#lexical'),
  },
};
window.plainTextOf = async (name) => {
  const { doc } = await connect(reports, 'r1', name, new Y.Doc(), { readOnly: true });
  return plainText(name === 'lexical' ? doc.get('root', Y.XmlText) : doc.getText()).trimEnd();
};
