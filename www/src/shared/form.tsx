import type { ReactNode } from 'react';

interface FormProps {
  label?: string;
  className?: string;
  onSubmit: (fields: Record<string, string | undefined>, form: HTMLFormElement) => unknown;
  children: ReactNode;
}

export function Form({ label, className, onSubmit, children }: FormProps) {
  const submit = (form: HTMLFormElement) =>
    onSubmit(Object.fromEntries(new FormData(form)) as Record<string, string>, form);
  return (
    <form
      aria-label={label}
      className={className}
      onSubmit={(event) => (event.preventDefault(), submit(event.currentTarget))}
    >
      {children}
    </form>
  );
}
