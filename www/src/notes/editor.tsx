import { BoundText } from '../shared/bound-text';
import { LosingTitles } from '../shared/losing-titles';
import { Stepper } from '../shared/stepper';
import { Checklist } from './checklist';
import type { Editing } from './editing';
import { History } from './history';
import { Photos } from './photos';
import { Tags } from './tags';

export function Editor(editing: Editing) {
  const { db, items, item, meta, edit } = editing;
  const target = { db, items, item, meta };
  const isBlank = !item.title && !item.body;
  return (
    <>
      <div className="writing">
        <BoundText
          {...target}
          path={['title']}
          merges={false}
          box={{ className: 'plain title', 'aria-label': 'Title', placeholder: 'Title', autoFocus: isBlank }}
        />
        <LosingTitles {...target} />
        <Tags {...editing} />
        <BoundText
          {...target}
          path={['body']}
          merges
          multiline
          box={{ className: 'plain body', 'aria-label': 'Text', placeholder: 'What did you find?', rows: 6 }}
        />
      </div>
      <Checklist {...editing} />
      <section className="row spread">
        <h2 className="eyebrow">Count</h2>
        <Stepper label="Count" value={item.count} onStep={(by) => edit((note) => (note.count += by))} />
      </section>
      <Photos {...editing} />
      <History {...editing} />
    </>
  );
}
