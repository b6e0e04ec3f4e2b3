//! Stores what peers have done with an item's records. A record that is not listed is an unsent one.

use bytes::Bytes;

use super::lineage::Lineage;
use super::record::{PeerStatus, Record, Refusal, Stage};
use super::records::{Covered, Item};
use crate::codec::{Decoder, Encoder, corrupt};
use crate::collections::Gather;
use crate::documents::Origin;
use crate::error::Result;
use crate::items::id::RecordKey;
use crate::items::payload::KeyId;

/// Each is stored as a flag of its own.
const FLAGGED_STAGES: [Stage; 3] = [Stage::Accepted, Stage::Suspended, Stage::Proposed];
/// A bit of the first number. With it, each covered record says whether it is an echo.
const HAS_ECHOES: u64 = 2;
/// Another. With it, each listed record says which key peers have it under.
const HAS_KEY_IDS: u64 = 4;

impl Item {
    pub fn encode_ledger(&self) -> Bytes {
        let is_listed = |record: &Record| record.stage != Stage::Unsent || !record.statuses.is_empty();
        let listed: Vec<_> = self.records.iter().filter(|(_, record)| is_listed(record)).gather();
        let mut out = Encoder::default();
        let has_echoes = self.covered.iter().any(|covered| covered.is_echo);
        let has_key_ids = listed.iter().any(|(_, record)| record.key_id != KeyId::NONE);
        let flags = (u64::from(has_echoes) * HAS_ECHOES) | (u64::from(has_key_ids) * HAS_KEY_IDS);
        out.number(u64::from(self.summary.needs_maintenance) | flags).count(listed.len());
        for (key, record) in listed {
            key.encode(&mut out);
            FLAGGED_STAGES.iter().for_each(|&stage| _ = out.flag(record.stage == stage));
            out.count(record.statuses.len());
            for (peer, status) in &record.statuses {
                encode_status(status, out.number(peer.0));
            }
            if has_key_ids {
                out.number(record.key_id.0);
            }
        }
        out.count(self.covered.len());
        for covered in &self.covered {
            covered.key.encode(&mut out);
            covered.cover.encode(&mut out);
            out.number(covered.peer.0);
            if has_echoes {
                out.flag(covered.is_echo);
            }
        }
        if !self.merged.lineage.is_empty() {
            self.merged.lineage.encode(&mut out);
        }
        out.finish()
    }

    pub fn apply_ledger(&mut self, ledger: &Bytes) -> Result<()> {
        let mut input = Decoder::new(ledger);
        let flags = input.number()?;
        self.summary.needs_maintenance = flags & 1 != 0;
        for _ in 0..input.count()? {
            let record = self
                .records
                .get_mut(&RecordKey::decode(&mut input)?)
                .ok_or_else(|| corrupt("a change record is missing"))?;
            for stage in FLAGGED_STAGES {
                if input.flag()? && !record.is_accepted() {
                    record.stage = stage;
                }
            }
            record.statuses = input.list(|input| Ok((Origin(input.number()?), decode_status(input)?)))?;
            if flags & HAS_KEY_IDS != 0 {
                record.key_id = KeyId(input.number()?);
            }
        }
        self.covered = input.list(|input| {
            Ok(Covered {
                key: RecordKey::decode(input)?,
                cover: RecordKey::decode(input)?,
                peer: Origin(input.number()?),
                is_echo: flags & HAS_ECHOES != 0 && input.flag()?,
            })
        })?;
        if !input.is_empty() {
            self.merged.lineage = Lineage::decode(&mut input)?;
        }
        Ok(())
    }
}

fn encode_status(status: &PeerStatus, out: &mut Encoder) {
    let refused =
        |out: &mut Encoder, refusal: &Refusal| _ = out.number(4).text(&refusal.error).text(&refusal.reason);
    match status {
        PeerStatus::Confirmed => _ = out.number(0),
        PeerStatus::Suspect => _ = out.number(1),
        PeerStatus::Lost => _ = out.number(2),
        PeerStatus::Waived => _ = out.number(3),
        PeerStatus::Doomed => _ = out.number(5),
        PeerStatus::Deferred { any_peer } => _ = out.number(6).flag(*any_peer),
        PeerStatus::Waiting => refused(out, &Refusal::for_waiting()),
        PeerStatus::Refused(refusal) => refused(out, refusal),
    }
}

fn decode_status(input: &mut Decoder) -> Result<PeerStatus> {
    Ok(match input.number()? {
        0 => PeerStatus::Confirmed,
        1 => PeerStatus::Suspect,
        2 => PeerStatus::Lost,
        3 => PeerStatus::Waived,
        4 => match (Refusal { error: input.text()?.to_owned(), reason: input.text()?.to_owned() }) {
            refusal if refusal == Refusal::for_waiting() => PeerStatus::Waiting,
            refusal => PeerStatus::Refused(refusal),
        },
        5 => PeerStatus::Doomed,
        6 => PeerStatus::Deferred { any_peer: input.flag()? },
        _ => return Err(corrupt("a record's status is of no known kind")),
    })
}
