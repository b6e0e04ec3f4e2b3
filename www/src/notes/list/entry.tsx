import { type ReactNode, memo } from 'react';
import { dayOf } from '../../shared/words';
import { linkTo } from '../route';
import type { Summary } from '../schema';

export type Mark = 'Not uploaded' | 'Refused';

interface EntryProps {
  id: string;
  summary: Summary;
  mark?: Mark;
  isOpen?: boolean;
  /** Shown in place of the start of the text. */
  children?: ReactNode;
}

/** A live list keeps the objects of unchanged rows, so typing in one note draws only that row again. */
export const Entry = memo(function Entry({ id, summary, mark, isOpen, children }: EntryProps) {
  const { title, excerpt, tags, created, done, tasks } = summary;
  const facts = [created > 0 && dayOf(created), tasks > 0 && `${done} of ${tasks} done`, tags.join(', ')];
  return (
    <li>
      <a href={linkTo(id)} aria-current={isOpen && 'page'}>
        <strong>{title || 'Untitled'}</strong>
        {(children ?? excerpt) && <span>{children ?? excerpt}</span>}
        <span className="hint">
          {mark && <em data-mark={mark}>{mark}</em>}
          {facts.filter(Boolean).join(' · ')}
        </span>
      </a>
    </li>
  );
});
