import { LosingTitles } from '../../shared/losing-titles';
import { Stepper } from '../../shared/stepper';
import { MergedText, Title } from '../../shared/text-boxes';
import { linkTo } from '../route';
import { Checklist } from './checklist';
import type { Editing } from './editing';
import { History } from './history';
import { Photos } from './photos';
import { Tags } from './tags';

export function Editor(editing: Editing) {
  const { db, items, item, edit } = editing;
  const target = { items, id: item._id };
  const isBlank = !item.title && !item.body;
  return (
    <>
      <div className="writing">
        <Title {...target} className="plain title" label="Title" placeholder="Title" autoFocus={isBlank} />
        <LosingTitles db={db} {...target} />
        <Tags {...editing} />
        <MergedText
          {...target}
          path={['body']}
          multiline
          className="plain body"
          label="Text"
          placeholder="What did you find?"
        />
      </div>
      <Checklist {...editing} />
      <section className="row spread">
        <h2 className="eyebrow">Count</h2>
        <Stepper label="Count" value={item.count} onStep={(by) => edit((note) => (note.count += by))} />
      </section>
      <section className="row spread">
        <h2 className="eyebrow">Report</h2>
        <a className="button small" href={linkTo(item._id, 'report')}>
          {item.reportText ? 'Open the report' : 'Write a formatted report'}
        </a>
      </section>
      <Photos {...editing} />
      <History {...editing} />
    </>
  );
}
