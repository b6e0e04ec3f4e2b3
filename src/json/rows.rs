//! Hands a long list out in pieces, so that WASM memory never holds a whole result.

const PIECE_BYTES: usize = 256 << 10;

pub struct RowWriter<'a> {
    piece: String,
    /// Given each piece as a JSON array.
    sink: Box<dyn Fn(&str) + 'a>,
}

impl<'a> RowWriter<'a> {
    pub fn new(sink: impl Fn(&str) + 'a) -> Self {
        Self { piece: String::new(), sink: Box::new(sink) }
    }

    pub fn push(&mut self, row: &str) {
        self.piece.push(if self.piece.is_empty() { '[' } else { ',' });
        self.piece.push_str(row);
        if self.piece.len() >= PIECE_BYTES {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        if !self.piece.is_empty() {
            self.piece.push(']');
            (self.sink)(&self.piece);
            self.piece.clear();
        }
    }
}
