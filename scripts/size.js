// npm run size: builds, prints the default download by part, and fails if it is over its budget.
import { build } from './lib/build.js';
import { checkSize } from './lib/size.js';

build();
await checkSize();
