//! Stores what peers have done with an item's records. A record that is not listed is an unsent one.

use bytes::Bytes;

use super::lineage::Lineage;
use super::record::{Record, Refusal, Standing};
use super::records::{Covered, Item};
use crate::codec::{Decoder, Encoder, corrupt};
use crate::documents::Origin;
use crate::error::Result;
use crate::items::id::RecordKey;

impl Item {
    pub fn encode_ledger(&self) -> Bytes {
        let is_listed = |record: &Record| {
            record.accepted || record.suspended || record.spare || !record.standings.is_empty()
        };
        let listed: Vec<_> = self.records.iter().filter(|(_, record)| is_listed(record)).collect();
        let mut out = Encoder::default();
        out.flag(self.summary.chores).count(listed.len());
        for (key, record) in listed {
            key.encode(&mut out);
            out.flag(record.accepted).flag(record.suspended).flag(record.spare).count(record.standings.len());
            for (peer, standing) in &record.standings {
                encode_standing(standing, out.number(peer.0));
            }
        }
        out.count(self.covered.len());
        for covered in &self.covered {
            covered.key.encode(&mut out);
            covered.cover.encode(&mut out);
            out.number(covered.peer.0);
        }
        if !self.merged.lineage.is_empty() {
            self.merged.lineage.encode(&mut out);
        }
        out.finish()
    }

    pub fn apply_ledger(&mut self, ledger: &Bytes) -> Result<()> {
        let mut input = Decoder::new(ledger);
        self.summary.chores = input.flag()?;
        for _ in 0..input.count()? {
            let record = self
                .records
                .get_mut(&RecordKey::decode(&mut input)?)
                .ok_or_else(|| corrupt("a change record is missing"))?;
            (record.accepted, record.suspended, record.spare) = (input.flag()?, input.flag()?, input.flag()?);
            record.standings = input.list(|input| Ok((Origin(input.number()?), decode_standing(input)?)))?;
        }
        self.covered = input.list(|input| {
            Ok(Covered {
                key: RecordKey::decode(input)?,
                cover: RecordKey::decode(input)?,
                peer: Origin(input.number()?),
            })
        })?;
        if !input.is_empty() {
            self.merged.lineage = Lineage::decode(&mut input)?;
        }
        Ok(())
    }
}

fn encode_standing(standing: &Standing, out: &mut Encoder) {
    let refused =
        |out: &mut Encoder, refusal: &Refusal| _ = out.number(4).text(&refusal.error).text(&refusal.reason);
    match standing {
        Standing::Confirmed => _ = out.number(0),
        Standing::Suspect => _ = out.number(1),
        Standing::Lost => _ = out.number(2),
        Standing::Waived => _ = out.number(3),
        Standing::Waiting => refused(out, &Refusal::for_waiting()),
        Standing::Refused(refusal) => refused(out, refusal),
    }
}

fn decode_standing(input: &mut Decoder) -> Result<Standing> {
    Ok(match input.number()? {
        0 => Standing::Confirmed,
        1 => Standing::Suspect,
        2 => Standing::Lost,
        3 => Standing::Waived,
        4 => match (Refusal { error: input.text()?.to_owned(), reason: input.text()?.to_owned() }) {
            refusal if refusal == Refusal::for_waiting() => Standing::Waiting,
            refusal => Standing::Refused(refusal),
        },
        _ => return Err(corrupt("a record's standing is of no known kind")),
    })
}
