// Small things that this device remembers, whoever is signed in.
import { useState } from 'react';

export function readStored(name: string): string | null {
  return localStorage.getItem(`field-notes-${name}`);
}

export function writeStored(name: string, value: string): void {
  localStorage.setItem(`field-notes-${name}`, value);
}

export function useStored(name: string, initial: string): [string, (value: string) => void] {
  const [value, setValue] = useState(() => readStored(name) ?? initial);
  const store = (value: string) => {
    writeStored(name, value);
    setValue(value);
  };
  return [value, store];
}
