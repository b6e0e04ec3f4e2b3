//! The head row: the format version and the number of the last flush.

use bytes::Bytes;

use super::row;
use crate::codec::{Decoder, Encoder, corrupt};
use crate::error::{ErrorKind, Result};

const MAGIC: &[u8] = b"settee";
/// Format 1 is a part of this one, so its rows are read as they are.
pub const FORMAT: u64 = 2;
/// Stands in place of the format where the package has encrypted the rows.
const ENCRYPTED: u64 = 127;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// The first commit to a database of an earlier format raises this, which stops older code from writing.
    pub format: u64,
    /// Drawn at random when the database is created.
    pub instance: u64,
    /// Not stored in the head row: it is that of the last log row, or else `flushed`.
    pub commit: u64,
    /// The last commit that the manifest includes. The later ones are log rows.
    pub flushed: u64,
}

impl Head {
    pub fn encode(&self) -> Bytes {
        let mut out = Encoder::default();
        out.raw(MAGIC).number(self.format).number(self.instance).number(self.flushed);
        row::seal(&mut out, row::HEAD, 0)
    }

    /// The format is read before the seal is checked, since a later format may seal rows in another way.
    pub fn decode(row: &Bytes) -> Result<Self> {
        let mut input = Decoder::new(row);
        if input.raw(MAGIC.len())? != MAGIC {
            return Err(corrupt("the head row is missing"));
        }
        let format = input.number()?;
        if format == ENCRYPTED {
            return Err(ErrorKind::WrongKey.because("The database is encrypted. Open it with `encryption`."));
        }
        if format > FORMAT {
            return Err(ErrorKind::UnsupportedFormat.because(format!(
                "The database has storage format {format}, and this version of Settee reads up to {FORMAT}."
            )));
        }
        row::unseal(row, 0)?;
        let (instance, flushed) = (input.number()?, input.number()?);
        if flushed >= row::MANIFEST {
            return Err(corrupt("the head row is out of range"));
        }
        Ok(Self { format, instance, commit: flushed, flushed })
    }
}
