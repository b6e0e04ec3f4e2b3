// All that a command writes. Results go to standard output, and failures and progress to standard error.

/** Hiding a shorter one would garble ordinary words, and so give it away. No message is made from a password. */
const SHORTEST_HIDDEN_SECRET = 8;
/** A terminal redraws one line, and a log gets a line for each report. */
const PROGRESS_INTERVAL = process.stderr.isTTY ? 200 : 2000;

const secrets = new Set<string>();
let isProgressOnScreen = false;

// A reader such as `head` has seen enough.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

/** Keeps a secret out of the output even if a server repeats it in an error. */
export function hide(secret: string): void {
  if (secret.length >= SHORTEST_HIDDEN_SECRET) secrets.add(secret);
}

export function withoutSecrets(text: string): string {
  const hidden = [...secrets].reduce((rest, secret) => rest.replaceAll(secret, '***'), text);
  return hidden.replace(/:\/\/[^\s/]*@/g, '://');
}

/** Text from a server or a database could otherwise move the cursor, or give the terminal orders. */
function escapeControls(text: string, controls: RegExp): string {
  return text.replace(controls, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

function eraseProgress(): void {
  if (isProgressOnScreen) process.stderr.write('\r\x1b[K');
  isProgressOnScreen = false;
}

function writeLine(stream: NodeJS.WriteStream, text: string): void {
  eraseProgress();
  stream.write(`${escapeControls(withoutSecrets(text), /(?!\n)\p{Cc}/gu)}\n`);
}

export function print(text: string): void {
  writeLine(process.stdout, text);
}

export function warn(text: string): void {
  writeLine(process.stderr, text);
}

/** For programs to read, and so exact. Messages in it go through `withoutSecrets` first. */
export function printJson(value: unknown): void {
  eraseProgress();
  process.stdout.write(`${JSON.stringify(value, undefined, 2)}\n`);
}

/** Lines whose cells stand in columns. */
export function toTable(given: string[][]): string {
  const rows = given.map((row) => row.map((cell) => escapeControls(withoutSecrets(cell), /\p{Cc}/gu)));
  const widths: number[] = [];
  for (const row of rows)
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  const pad = (cell: string, column: number) => cell.padEnd(widths[column] ?? 0);
  return rows.map((row) => row.map(pad).join('  ').trimEnd()).join('\n');
}

/** Runs `work`, and shows what it last reported for as long as it takes. Quick work shows nothing. */
export async function withProgress<T>(
  status: string,
  work: (report: (status: string) => void) => Promise<T>,
): Promise<T> {
  const show = () => {
    if (!process.stderr.isTTY) return warn(status);
    const line = toTable([[status]]).slice(0, (process.stderr.columns || 80) - 1);
    process.stderr.write(`\r\x1b[K${line}`);
    isProgressOnScreen = true;
  };
  const timer = setInterval(show, PROGRESS_INTERVAL).unref();
  try {
    return await work((latest) => (status = latest));
  } finally {
    clearInterval(timer);
    eraseProgress();
  }
}
