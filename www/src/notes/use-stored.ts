import { useState } from 'react';

/** State that this device remembers. */
export function useStored(name: string, initial: string): [string, (value: string) => void] {
  const key = `field-notes-${name}`;
  const [value, setValue] = useState(() => localStorage.getItem(key) ?? initial);
  const store = (value: string) => {
    localStorage.setItem(key, value);
    setValue(value);
  };
  return [value, store];
}
