// Names what an old browser or a test environment lacks, before anything trips over it.
import { SetteeError } from '../common/errors.js';

/** The newest features that Settee needs, and those that jsdom leaves out. */
const NEEDED = [
  'WebAssembly.instantiate',
  'String.prototype.isWellFormed',
  'structuredClone',
  'TextEncoder',
  'TextDecoder',
  'MessageChannel',
  'crypto.getRandomValues',
  'Intl.Collator',
];

function isPresent(path: string): boolean {
  const step = (parent: unknown, name: string) => (parent as Record<string, unknown> | undefined)?.[name];
  return typeof path.split('.').reduce(step, globalThis) === 'function';
}

/** @internal */
export function checkPlatform(): void {
  const missing = NEEDED.filter((path) => !isPresent(path));
  if (missing.length === 0) return;
  throw new SetteeError(
    'unsupported_platform',
    `Settee needs ${missing.join(', ')}, which this environment lacks. It runs from Chrome 111, Firefox 119, ` +
      'Safari 16.4 and Node 20.19. For a test runner, see docs/guides/debugging.md.',
  );
}
