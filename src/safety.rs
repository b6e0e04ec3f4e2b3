//! The rules that keep data safe, by name, so that the simulation can show that it notices the loss of each.
//!
//! Only the feature `rule-switches` can remove one. Without it, the code that would break a rule is not compiled in.

macro_rules! rules {
    ($($rule:ident = $text:literal,)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum SafetyRule {
            $(#[doc = $text] $rule,)*
        }

        #[cfg(feature = "rule-switches")]
        pub const RULES: &[(SafetyRule, &str)] = &[$((SafetyRule::$rule, $text),)*];
    };
}

rules! {
    VerdictConfirms = "Only a verdict confirms a record",
    PacksAreWhole = "A pack holds its records whole",
    ParentsFirst = "Parents are sent first",
    BlameIsNarrow = "A refusal marks no record that could have gone apart",
    DependantsWait = "A change that needs a refused one waits for it",
    VersionsKeepMeaning = "A version keeps its meaning when its changes are rewritten",
    AnchorsStay = "A discarded letter stays as long as it is an anchor",
    RefusedPackIsHarmless = "A refused pack changes nothing else",
    CoverIsConfirmed = "Only a confirmed pack lets a record be forgotten",
    CoveringIsOneWay = "Two records never cover each other",
    CoverIsSeen = "A record is deleted only where its cover is seen",
    TombstoneRemovesNothing = "A tombstone removes nothing",
    LostRecordsReturn = "A record that the server lost is sent again",
    OnlyOverwrittenIsTrimmed = "Only overwritten values are trimmed",
    EchoesStay = "A record that a device of format 1 sends again is not deleted again",
    EraseCoversLateRecords = "An erase covers late records too",
    EvictionWaits = "Eviction waits for every server",
    FullDiskUploads = "A full disk stops no upload",
    NewLoginRetries = "A new login is offered what the last was refused",
}

#[cfg(feature = "rule-switches")]
thread_local!(pub static REMOVED: std::cell::Cell<Option<SafetyRule>> = const { std::cell::Cell::new(None) });

impl SafetyRule {
    #[cfg(feature = "rule-switches")]
    pub fn is_removed(self) -> bool {
        REMOVED.get() == Some(self)
    }

    #[cfg(not(feature = "rule-switches"))]
    #[inline(always)]
    pub const fn is_removed(self) -> bool {
        false
    }
}
