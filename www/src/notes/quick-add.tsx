import { Icon } from '../shared/icon';

/** A box that hands over its text on Enter, and empties. */
export function QuickAdd({ label, onAdd }: { label: string; onAdd: (text: string) => void }) {
  const add = (form: HTMLFormElement) => {
    const text = (new FormData(form).get('text') as string).trim().toWellFormed();
    if (text) onAdd(text);
    form.reset();
  };
  return (
    <form className="row quick-add" onSubmit={(event) => (event.preventDefault(), add(event.currentTarget))}>
      <button className="quiet square" aria-label={label} tabIndex={-1}>
        <Icon name="plus" />
      </button>
      <input
        name="text"
        className="plain"
        aria-label={label}
        placeholder={label}
        autoComplete="off"
        enterKeyHint="done"
      />
    </form>
  );
}
