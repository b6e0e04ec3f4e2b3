// npm run test:cluster: clients, consumers and publishers against a three-node cluster and two masters, while servers die.
import { build } from './lib/build.js';
import { run } from './lib/process.js';

build({ quick: process.argv.includes('--quick') });
run(process.execPath, ['--test', '--test-reporter=spec', 'tests/cluster/scale-out.js']);
