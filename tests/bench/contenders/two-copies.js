/**
 * Replays a trace with one copy of the text for each person. Before each edit, that copy takes the other's edits
 * which the recording says it had seen.
 */
export function replayOnCopies({ txns }, { create, edit, receive, read }) {
  const [copies, seen, updates] = [[create(0), create(1)], [new Set(), new Set()], []];
  const catchUp = (agent, parents) => {
    const missing = [];
    for (const stack = [...parents]; stack.length > 0;) {
      const index = stack.pop();
      if (seen[agent].has(index)) continue;
      seen[agent].add(index);
      missing.push(index);
      stack.push(...txns[index].parents);
    }
    if (missing.length > 0)
      receive(
        copies[agent],
        missing.sort((left, right) => left - right).map((index) => updates[index]),
      );
  };
  txns.forEach(({ agent, parents, patches }, index) => {
    catchUp(agent, parents);
    updates.push(edit(copies[agent], patches));
    seen[agent].add(index);
  });
  catchUp(0, txns.keys());
  return read(copies[0]);
}
