import { useRef } from 'react';
import { IconButton } from '../../shared/icon';
import { MergedText } from '../../shared/text-boxes';
import type { Editing } from './editing';
import { QuickAdd } from './quick-add';
import type { Task } from '../schema';

function move(checklist: Task[], id: string, by: number): void {
  const from = checklist.findIndex((task) => task.id === id);
  if (from >= 0) checklist.splice(Math.max(0, from + by), 0, ...checklist.splice(from, 1));
}

export function Checklist({ items, item, edit }: Editing) {
  const { checklist } = item;
  const section = useRef<HTMLElement>(null);
  const add = (text: string) =>
    edit((note) => note.checklist.push({ id: crypto.randomUUID(), text, done: false }));
  const tick = (id: string, done: boolean) =>
    edit(
      (note) => (note.checklist = note.checklist.map((task) => (task.id === id ? { ...task, done } : task))),
    );
  const remove = (id: string) => {
    section.current?.querySelector<HTMLElement>('form input')?.focus();
    edit((note) => (note.checklist = note.checklist.filter((task) => task.id !== id)));
  };
  return (
    <section ref={section} aria-label="Checklist">
      <h2 className="eyebrow">Checklist</h2>
      <ul>
        {checklist.map(({ id, text, done }, index) => (
          <li key={id} className="row task" data-done={done}>
            <label className="tick">
              <input
                type="checkbox"
                aria-label={`Done: ${text}`}
                checked={done}
                onChange={() => tick(id, !done)}
              />
            </label>
            <MergedText
              items={items}
              id={item._id}
              path={['checklist', id, 'text']}
              className="plain"
              label={`Task ${index + 1}`}
            />
            <span className="row actions">
              <IconButton
                icon="up"
                label={`Move up: ${text}`}
                isIdle={index === 0}
                onClick={() => edit((note) => move(note.checklist, id, -1))}
              />
              <IconButton
                icon="down"
                label={`Move down: ${text}`}
                isIdle={index === checklist.length - 1}
                onClick={() => edit((note) => move(note.checklist, id, 1))}
              />
              <IconButton icon="close" label={`Remove: ${text}`} onClick={() => remove(id)} />
            </span>
          </li>
        ))}
      </ul>
      <QuickAdd label="Add a task" onAdd={add} />
    </section>
  );
}
