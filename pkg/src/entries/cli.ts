#!/usr/bin/env node
// The `settee` command. Each of its commands is one file of `cli/`.
import { runCommandLine } from './cli/command.js';
import { publishCommand } from './cli/publish.js';
import { serveCommand } from './cli/serve.js';

await runCommandLine([serveCommand, publishCommand], process.argv.slice(2));
