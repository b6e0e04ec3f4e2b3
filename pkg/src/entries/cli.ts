#!/usr/bin/env node
// The `settee` command. Each of its commands is one file of `cli/`.
import { runCommandLine } from './cli/command.js';
import { doctorCommand } from './cli/doctor.js';
import { inspectCommand } from './cli/inspect.js';
import { publishCommand } from './cli/publish.js';
import { serveCommand } from './cli/serve.js';
import { setupCommand } from './cli/setup.js';

await runCommandLine(
  [serveCommand, setupCommand, doctorCommand, inspectCommand, publishCommand],
  process.argv.slice(2),
);
