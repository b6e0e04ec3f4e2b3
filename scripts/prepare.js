// Run by npm before it packs the package, and when it installs it from a git URL.
import { build } from './lib/build.js';

// npm 10 runs `prepare` for `npm pack` even when told to ignore scripts.
if (process.env.npm_config_ignore_scripts !== 'true') build();
