import type { ReactNode } from 'react';

interface FileButtonProps {
  accept: string;
  multiple?: boolean;
  onFiles: (files: File[]) => Promise<void>;
  children: ReactNode;
}

export function FileButton({ onFiles, children, ...input }: FileButtonProps) {
  const choose = (target: HTMLInputElement) => {
    const files = [...(target.files ?? [])];
    // So that choosing the same file again is a change.
    target.value = '';
    void onFiles(files);
  };
  return (
    <label className="button small file">
      {children}
      <input type="file" className="unseen" {...input} onChange={({ target }) => choose(target)} />
    </label>
  );
}
