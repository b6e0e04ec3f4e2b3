import * as Automerge from '@automerge/automerge';
import { replayOnCopies } from './two-copies.js';

export function replay(trace) {
  const start = Automerge.from({ body: '' });
  return replayOnCopies(trace, {
    create: (agent) => ({ doc: Automerge.clone(start, { actor: `0${agent}` }) }),
    edit(copy, patches) {
      copy.doc = Automerge.change(copy.doc, (draft) =>
        patches.forEach((patch) => Automerge.splice(draft, ['body'], ...patch.slice(0, 3))),
      );
      return Automerge.getLastLocalChange(copy.doc);
    },
    receive: (copy, changes) => ([copy.doc] = Automerge.applyChanges(copy.doc, changes)),
    read: (copy) => copy.doc.body,
  });
}
