import { type ReactNode, useEffect, useRef } from 'react';
import { Icon } from '../shared/icon';

interface PaneProps {
  label: string;
  back: { href: string; label: string };
  tools?: ReactNode;
  children: ReactNode;
}

/** The card beside the list, or on a phone in place of it. */
export function Pane({ label, back, tools, children }: PaneProps) {
  const card = useRef<HTMLElement>(null);
  // On a phone the list has just gone, and the focus with it.
  useEffect(() => {
    if (!card.current?.contains(document.activeElement)) card.current?.focus({ preventScroll: true });
  }, []);
  return (
    <article className="card note" ref={card} tabIndex={-1} aria-label={label}>
      <div className="row spread toolbar">
        <a className="button quiet small back" href={back.href}>
          <Icon name="back" />
          {back.label}
        </a>
        {tools}
      </div>
      {children}
    </article>
  );
}
