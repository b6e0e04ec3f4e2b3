import * as settee from '/settee/index.js';
import { runScenario } from './scenario.js';

self.onmessage = ({ data: url, ports: [port] }) =>
  runScenario(settee, { url }).then(
    (result) => port.postMessage({ result }),
    (error) => port.postMessage({ error: String(error) }),
  );
