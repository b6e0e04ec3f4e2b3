import { useRef } from 'react';
import { Icon } from '../../shared/icon';
import type { Editing } from './editing';
import { QuickAdd } from './quick-add';

export function Tags({ item, edit }: Editing) {
  const section = useRef<HTMLElement>(null);
  const add = (tag: string) => edit((note) => (note.tags = [...new Set([...note.tags, tag.toLowerCase()])]));
  const remove = (tag: string) => {
    section.current?.querySelector('input')?.focus();
    edit((note) => (note.tags = note.tags.filter((other) => other !== tag)));
  };
  return (
    <section ref={section} className="row wrap tags" aria-label="Tags">
      {item.tags.map((tag) => (
        <button key={tag} className="chip" aria-label={`Remove tag: ${tag}`} onClick={() => remove(tag)}>
          <span>{tag}</span>
          <Icon name="close" />
        </button>
      ))}
      <QuickAdd label="Add a tag" onAdd={add} />
    </section>
  );
}
