import { useEffect, useRef } from 'react';
import { Form } from '../../shared/form';
import { Icon } from '../../shared/icon';

/** A box that hands over its text and empties, on Enter or when the user leaves it. */
export function QuickAdd({ label, onAdd }: { label: string; onAdd: (text: string) => void }) {
  const box = useRef<HTMLInputElement>(null);
  const latest = useRef(onAdd);
  useEffect(() => void (latest.current = onAdd));
  const add = (input: HTMLInputElement | null) => {
    const text = input?.value.trim().toWellFormed();
    if (input) input.value = '';
    if (text) latest.current(text);
  };
  useEffect(() => {
    const input = box.current;
    const leave = () => add(input);
    document.addEventListener('visibilitychange', leave);
    return () => {
      document.removeEventListener('visibilitychange', leave);
      leave();
    };
  }, []);
  // A new row moves what is below it, so a click that is under way must end first.
  const blur = (input: HTMLInputElement) =>
    document.querySelector(':active')
      ? addEventListener('mouseup', () => add(input), { once: true })
      : add(input);
  return (
    <Form className="row quick-add" onSubmit={() => add(box.current)}>
      <button className="quiet square" aria-label={label} tabIndex={-1}>
        <Icon name="plus" />
      </button>
      <input
        ref={box}
        className="plain"
        aria-label={label}
        placeholder={label}
        autoComplete="off"
        enterKeyHint="done"
        onBlur={({ target }) => blur(target)}
      />
    </Form>
  );
}
