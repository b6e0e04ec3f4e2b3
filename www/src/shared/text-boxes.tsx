// Boxes that edit one string of an item, and grow to show all of it.
import type { ComponentProps } from 'react';
import type { Collection, MemberPath } from 'settee';
import { useDraft, useText } from 'settee/react';

interface BoxProps {
  label: string;
  className?: string;
  placeholder?: string;
  autoFocus?: boolean;
  /** Whether Enter starts a new line. */
  multiline?: boolean;
}

interface Target<T extends object> {
  items: Collection<T>;
  id: string;
}

type TextBoxProps = BoxProps & ComponentProps<'textarea'> & { text: string; error: Error | undefined };

function TextBox({ label, className = '', multiline, text, error, ...textarea }: TextBoxProps) {
  return (
    <span className={`text-box ${className}`} data-text={text} data-multiline={multiline}>
      <textarea
        rows={1}
        cols={1}
        aria-label={label}
        onKeyDown={(event) =>
          void (multiline || event.key !== 'Enter' || event.nativeEvent.isComposing || event.preventDefault())
        }
        {...textarea}
      />
      {error && (
        <span className="notice danger" role="alert">
          {error.message}
        </span>
      )}
    </span>
  );
}

/** A text that merges letter by letter. */
export function MergedText<T extends object>({
  items,
  id,
  path,
  ...box
}: Target<T> & BoxProps & { path: MemberPath }) {
  const { ref, value = '', error } = useText(() => items.text(id, path), [items, id, JSON.stringify(path)]);
  return <TextBox {...box} ref={ref} text={value} error={error} />;
}

/** A title is one value, so it is stored whole, when the typing pauses. */
export function Title<T extends { title: string }>({ items, id, ...box }: Target<T> & BoxProps) {
  const { value, set, loading, error } = useDraft(items as unknown as Collection, id, { autosave: true });
  const text = typeof value?.title === 'string' ? value.title : '';
  return (
    <TextBox
      {...box}
      text={text}
      value={text}
      error={error}
      readOnly={loading}
      onChange={({ target }) => set('title', target.value.replaceAll('\n', ' ').toWellFormed())}
    />
  );
}
