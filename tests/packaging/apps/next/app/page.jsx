import { text } from 'settee';
import { Notes } from '../Notes.jsx';
import { Scenario } from './scenario.jsx';

export default function Page() {
  return (
    <main>
      <h1>{`The server has imported ${typeof text}s`}</h1>
      <Scenario />
      <Notes />
    </main>
  );
}
