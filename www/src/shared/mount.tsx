// Starts a page, and shows its user whatever fails.
import { type ReactNode, StrictMode, useEffect, useState } from 'react';
import { createRoot } from 'react-dom/client';
import { IconButton } from './icon';

/** Handlers leave their promises to reject, so that no failed write goes unseen. */
function Failures() {
  const [message, setMessage] = useState<string>();
  useEffect(() => {
    const show = ({ reason }: PromiseRejectionEvent) => setMessage((reason as Error).message);
    addEventListener('unhandledrejection', show);
    return () => removeEventListener('unhandledrejection', show);
  }, []);
  return (
    message && (
      <div className="notice danger toast" role="alert">
        <div className="row spread">
          {message}
          <IconButton icon="close" label="Dismiss" onClick={() => setMessage(undefined)} />
        </div>
      </div>
    )
  );
}

/** By the second click of a double click, the button under the pointer is often another, or means something else. */
function dropSecondClick(event: MouseEvent): void {
  const button = (event.target as Element).closest('button, a');
  if (event.detail < 2 || !button || button.closest('[data-repeats]')) return;
  event.preventDefault();
  event.stopPropagation();
}

export function mount(page: ReactNode): void {
  addEventListener('click', dropSecondClick, { capture: true });
  createRoot(document.getElementById('app') as HTMLElement).render(
    <StrictMode>
      {page}
      <Failures />
    </StrictMode>,
  );
}
