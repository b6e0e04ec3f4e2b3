import * as settee from 'settee';
import { runScenario } from './scenario.js';

self.onmessage = ({ data: url }) => runScenario(settee, { url }).then(postMessage, reportError);
