//! How a page is stored: as it is, or as an LZ4 block. LZ4 takes less time than IndexedDB does for the bytes it saves.

use bytes::Bytes;

use crate::codec::{Decoder, Encoder, corrupt};
use crate::error::Result;

/// A plain page begins with its count of nodes, which is never this.
const MARK: u8 = 0;
/// No block expands further.
const MAX_RATIO: usize = 255;

/// What to store for a page.
pub fn compress(page: &[u8]) -> Encoder {
    let block = lz4_flex::block::compress(page);
    let mut out = Encoder::with_capacity(block.len() + 32);
    if block.len() < page.len() - page.len() / 8 {
        out.raw(&[MARK]).count(page.len()).raw(&block);
    } else {
        out.raw(page);
    }
    out
}

pub fn expand(stored: &Bytes) -> Result<Bytes> {
    if stored.first() != Some(&MARK) {
        return Ok(stored.clone());
    }
    let mut input = Decoder::new(stored);
    input.raw(1)?;
    let (length, block) = (input.count()?, input.rest());
    let page = (length / MAX_RATIO <= block.len()).then(|| lz4_flex::block::decompress(block, length).ok());
    page.flatten().map(Bytes::from).ok_or_else(|| corrupt("a page does not decompress"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_block_is_an_error_or_stays_within_its_ratio() {
        let page = Bytes::from("\u{1}the same words, and the same words again. ".repeat(40));
        let stored = compress(&page).finish();
        assert!(stored.len() < page.len() / 4);
        assert_eq!(expand(&stored), Ok(page));
        for (place, byte) in (1..stored.len()).flat_map(|place| [0, 0x7f, 0xff].map(|byte| (place, byte))) {
            let mut damaged = stored.to_vec();
            damaged[place] = byte;
            assert!(expand(&damaged.into()).map_or(0, |page| page.len()) <= MAX_RATIO * stored.len());
        }
        assert!(expand(&Bytes::from_static(&[MARK, 0xff, 0xff, 0xff, 0x7f, 0])).is_err());
    }
}
