// What a command is, and how the command line is read. Help is made from the same table that the parser reads.
import { parseArgs } from 'node:util';
import { print, toTable, warn } from './output.js';

interface Option {
  /** What the help calls its value, such as `NAME`. An option without one is a flag. */
  value?: string;
  multiple?: true;
  short?: string;
  help: string;
}

type OptionTable = Record<string, Option>;
type ValueOf<Given> = Given extends { multiple: true }
  ? string[]
  : Given extends { value: string }
    ? string
    : boolean;

interface Definition<Operands extends readonly string[], Options extends OptionTable> {
  name: string;
  /** What the help calls each, such as `URL`. One in square brackets may be left out. */
  operands: Operands;
  /** One sentence. */
  summary: string;
  options: Options;
  /** Ends the command's own help. */
  notes?: string;
  /** To fail, it throws an error, whose message is printed, or sets `process.exitCode`. */
  run(
    operands: {
      [Index in keyof Operands]: Operands[Index] extends `[${string}]` ? string | undefined : string;
    },
    options: { [Name in keyof Options]?: ValueOf<Options[Name]> },
  ): Promise<void>;
}

export interface Command {
  name: string;
  summary: string;
  help: string;
  run(args: string[]): Promise<void>;
}

function helpFor({
  name,
  operands,
  summary,
  options,
  notes,
}: Omit<Definition<readonly string[], OptionTable>, 'run'>) {
  const rows = Object.entries(options).map(([option, { value, multiple, help }]) => [
    `  --${option}${value ? ` ${value}` : ''}`,
    multiple ? `${help}; may be repeated` : help,
  ]);
  const usage = ['Usage: settee', name, ...operands, '[options]'].join(' ');
  return [usage, summary, toTable(rows), notes].filter(Boolean).join('\n\n');
}

/** The parser's own errors quote the argument, which may be a URL with a password. */
function parse(args: string[], table: OptionTable, help: string) {
  const options = Object.fromEntries(
    Object.entries(table).map(([name, { value, multiple = false, short }]) => [
      name,
      { type: value ? ('string' as const) : ('boolean' as const), multiple, ...(short && { short }) },
    ]),
  );
  try {
    return parseArgs({ args, options, allowPositionals: true });
  } catch {
    const unknown = args
      .map((arg) => /^--([a-z-]{1,30})(=|$)/.exec(arg)?.[1])
      .find((name) => name && !Object.hasOwn(table, name));
    const fault = unknown ? `There is no option --${unknown}.` : 'An option is unknown, or lacks its value.';
    throw new Error(`${fault}\n\n${help}`);
  }
}

export function defineCommand<const Operands extends readonly string[], const Options extends OptionTable>(
  definition: Definition<Operands, Options>,
): Command {
  const { name, summary, operands, options } = definition;
  const help = helpFor(definition);
  const run = async (args: string[]) => {
    const { values, positionals } = parse(args, options, help);
    const missing = operands.slice(positionals.length).find((operand) => !operand.startsWith('['));
    if (missing) throw new Error(`${missing} is missing.\n\n${help}`);
    if (positionals.length > operands.length) throw new Error(`There are too many arguments.\n\n${help}`);
    await definition.run(positionals as never, { ...values } as never);
  };
  return { name, summary, help, run };
}

function overview(commands: Command[]): string {
  const list = toTable(commands.map(({ name, summary }) => [`  ${name}`, summary]));
  return `Usage: settee COMMAND [options]\n\n${list}\n\n\`settee COMMAND --help\` lists the options of each.`;
}

export async function runCommandLine(commands: Command[], [name, ...args]: string[]): Promise<void> {
  const command = commands.find((candidate) => candidate.name === name);
  if ([name, ...args].some((arg) => arg === '--help' || arg === '-h'))
    return print(command?.help ?? overview(commands));
  try {
    if (!command) throw new Error(overview(commands));
    await command.run(args);
  } catch (error) {
    warn(error instanceof Error ? error.message : String(error));
    process.exitCode = 1;
  }
}
