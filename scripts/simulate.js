// npm run simulate -- SECONDS: runs the simulation on fresh seeds for that long.
// npm run simulate -- --remove-rules: shows that it fails when any one safety rule is taken out of the engine.
import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fail, root, run } from './lib/process.js';
import { ensureRust } from './lib/tools.js';

/** Each safety rule of docs/merge-format.md and docs/data-safety.md, with an edit that undoes it when `OFF` is true. */
const RULES = {
  'only a verdict confirms a record': [
    'items/deliver.rs',
    'server.send(&parcels.map(document).collect::<Vec<_>>()).await?;',
    '{ let sent: Vec<_> = parcels.map(document).collect(); match server.send(&sent).await { Err(_) if OFF => sent.iter().map(|_| Verdict::Taken).collect(), outcome => outcome? } };',
  ],
  'a pack holds its records whole': [
    'items/item/pack.rs',
    'let overwritten =',
    'if OFF && changes.len() > 2 { changes.pop(); } let overwritten =',
  ],
  'parents are sent first': [
    'items/item/outbox.rs',
    'self.sort_causally(&mut keys);',
    'self.sort_causally(&mut keys); if OFF { return keys.pop().into_iter().collect(); }',
  ],
  'a change that needs a refused one waits for it': [
    'items/item/refused/detach.rs',
    'held_up.is_needed_by(change)',
    '!OFF && held_up.is_needed_by(change)',
  ],
  'a version keeps its meaning when its changes are rewritten': [
    'items/item/lineage.rs',
    'if more.is_empty()',
    'if OFF || more.is_empty()',
  ],
  'a discarded letter stays as long as it is an anchor': [
    'items/item/refused/discard.rs',
    'sieve.strikes.keep_anchors(&rewrites);',
    'if !OFF { sieve.strikes.keep_anchors(&rewrites); }',
  ],
  'a refused pack changes nothing else': [
    'items/item/outbox.rs',
    'self.drop_spare(&parcel.key);',
    'if OFF { for key in self.keys(&|_, record| record.accepted) { self.remove(&key); } } self.drop_spare(&parcel.key);',
  ],
  'only a confirmed pack lets a record be forgotten': [
    'items/item/cover.rs',
    'record.ready && record.accepted',
    'record.ready && (record.accepted || OFF)',
  ],
  'two records never cover each other': [
    'items/item/cover.rs',
    'rank(pack) > rank(key)',
    '(rank(pack) > rank(key) || OFF && *pack != key)',
  ],
  'a record is deleted only where its cover is seen': [
    'items/deliver.rs',
    'served.next() == Some(true)',
    'served.next() == Some(true) || OFF',
  ],
  'a tombstone removes nothing': [
    'items/receive.rs',
    'item.set_standing(&key, peer, Standing::Suspect);',
    'item.set_standing(&key, peer, Standing::Suspect); if OFF { item.remove(&key); item.refold(); }',
  ],
  'a record that the server lost is sent again': [
    'items/receive.rs',
    'item.records[&key].changes().is_empty()',
    'OFF || item.records[&key].changes().is_empty()',
  ],
  'only overwritten values are trimmed': [
    'items/item/pack.rs',
    'overwritten.contains(&(change.id.clone(), op))',
    '(OFF || overwritten.contains(&(change.id.clone(), op)))',
  ],
  'an erase covers late records too': [
    'items/item/cover.rs',
    'matches!(record.payload, Payload::Erase) && record.accepted',
    '!OFF && matches!(record.payload, Payload::Erase) && record.accepted',
  ],
  'eviction waits for every server': ['sync/evict.rs', '!is_sent_to(server)', 'OFF || !is_sent_to(server)'],
  'a full disk stops no upload': [
    'store/connection/full.rs',
    'terms.purpose == Purpose::Notes',
    '!OFF && terms.purpose == Purpose::Notes',
  ],
  'a new login is offered what the last was refused': [
    'sync/refused.rs',
    '&Refusal::depends_on_login)',
    '&|refusal| !OFF && refusal.depends_on_login())',
  ],
};
const SIMULATION = ['test', '--locked', '--test', 'native', '--', 'simulation'];

/** The edits go into a copy, and all at once, so that one build serves for every rule. */
function copyWithSwitches() {
  const copy = join(root, 'target/rules-removed');
  for (const path of ['src', 'tests/native', 'pkg/src/couch/replies.json', 'Cargo.toml', 'Cargo.lock'])
    cpSync(join(root, path), join(copy, path), { recursive: true });
  Object.values(RULES).forEach(([file, old, replacement], number) => {
    const path = join(copy, 'src', file);
    const source = readFileSync(path, 'utf8');
    if (!source.includes(old)) fail(`src/${file} no longer has: ${old}`);
    writeFileSync(
      path,
      source.replace(old, () =>
        replacement.replaceAll('OFF', `(std::env::var("REMOVED").as_deref() == Ok("${number}"))`),
      ),
    );
  });
  return copy;
}

function removeRules() {
  const cwd = copyWithSwitches();
  run('cargo', SIMULATION, { cwd });
  const unnoticed = Object.keys(RULES).filter((rule, number) => {
    const { stdout } = spawnSync('cargo', SIMULATION, {
      cwd,
      encoding: 'utf8',
      env: { ...process.env, REMOVED: String(number), RUST_BACKTRACE: '0' },
    });
    const [seed, cause] = [/SETTEE_SEED=(\d+)/.exec(stdout)?.[1], /panicked at .*\n(.*)/.exec(stdout)?.[1]];
    console.log(
      seed
        ? `Without "${rule}", seed ${seed} fails: ${cause.slice(0, 110)}`
        : `Without "${rule}", NOTHING FAILS`,
    );
    return !seed;
  });
  if (unnoticed.length > 0) fail(`The simulation misses the loss of ${unnoticed.length} rules.`);
}

ensureRust();
const [argument = '60'] = process.argv.slice(2);
if (argument === '--remove-rules') removeRules();
else if (/^\d+$/.test(argument))
  run('cargo', SIMULATION, { env: { ...process.env, SETTEE_SECONDS: argument } });
else fail('Usage: npm run simulate -- SECONDS, or npm run simulate -- --remove-rules');
