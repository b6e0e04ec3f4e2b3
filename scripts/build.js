// npm run build [-- --quick]
import { build } from './lib/build.js';

build({ quick: process.argv.includes('--quick') });
