// npm run simulate -- SECONDS: runs the simulation on fresh seeds for that long.
// npm run simulate -- --remove-rules: shows that it fails when any one rule of src/safety.rs is taken out.
import { fail, run } from './lib/process.js';
import { ensureRust } from './lib/tools.js';

const TEST = ['test', '--locked', '--test', 'native'];

ensureRust();
const [argument = '60'] = process.argv.slice(2);
// The other tests of the simulation run too, to show that this build passes with every rule in place.
if (argument === '--remove-rules')
  run('cargo', [...TEST, '--features', 'rule-switches', '--', 'simulation', '--nocapture']);
else if (/^\d+$/.test(argument))
  run('cargo', [...TEST, '--', 'simulation'], { env: { ...process.env, SETTEE_SECONDS: argument } });
else fail('Usage: npm run simulate -- SECONDS, or npm run simulate -- --remove-rules');
