//! Takes out each safety rule in turn, and requires the simulation to fail. It needs the feature `rule-switches`.

use std::cell::RefCell;
use std::panic::{catch_unwind, set_hook, take_hook};

use settee::safety::{REMOVED, RULES};

use super::{blame, formats, refusals};

/// The quick ones come first.
const TRIALS: [fn(); 7] = [
    formats::echoes_come_to_rest,
    blame::overlapping_syncs_and_compactions_blame_no_innocent_change,
    refusals::a_full_disk_gets_its_room_back_even_if_there_is_none_to_note_the_uploads,
    refusals::edits_of_other_members_get_through_and_old_versions_keep_their_meaning,
    refusals::discarding_typing_keeps_every_other_letter_in_its_place,
    refusals::refused_edits_stay_as_they_were_made_until_they_are_retried_or_discarded,
    super::replicas_converge_and_lose_nothing,
];

thread_local!(static FAILURES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

#[test]
fn the_loss_of_any_safety_rule_is_noticed() {
    let usual = take_hook();
    set_hook(Box::new(move |panic| {
        if REMOVED.get().is_none() {
            return usual(panic);
        }
        let payload = panic.payload();
        let message =
            payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        let first_line = message.and_then(|message| message.lines().next()).unwrap_or_default();
        FAILURES.with_borrow_mut(|failures| failures.push(first_line.chars().take(110).collect()));
    }));
    let mut unnoticed = Vec::new();
    for &(rule, text) in RULES {
        REMOVED.set(Some(rule));
        let is_noticed = TRIALS.iter().any(|trial| catch_unwind(trial).is_err());
        REMOVED.set(None);
        println!(
            "Without \"{text}\": {}",
            if is_noticed { FAILURES.take().join("; ") } else { "NOTHING FAILS".into() }
        );
        unnoticed.extend((!is_noticed).then_some(text));
    }
    assert_eq!(unnoticed, [""; 0], "the simulation misses the loss of these rules");
}
