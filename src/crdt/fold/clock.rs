//! A vector of counts, one per chain of changes. Copies share their blocks, so a wide history stays small.

use std::rc::Rc;

const BLOCK: usize = 16;

#[derive(Clone, Default)]
pub struct Clock(Rc<Vec<Rc<[usize; BLOCK]>>>);

impl Clock {
    pub fn get(&self, chain: usize) -> usize {
        self.0.get(chain / BLOCK).map_or(0, |block| block[chain % BLOCK])
    }

    pub fn raise(&mut self, chain: usize, count: usize) {
        if self.get(chain) < count {
            let blocks = Rc::make_mut(&mut self.0);
            blocks.resize(blocks.len().max(chain / BLOCK + 1), Rc::default());
            Rc::make_mut(&mut blocks[chain / BLOCK])[chain % BLOCK] = count;
        }
    }

    pub fn join(&mut self, other: &Self) {
        if self.0.is_empty() {
            *self = other.clone();
        }
        for (index, block) in other.0.iter().enumerate() {
            if !self.0.get(index).is_some_and(|own| Rc::ptr_eq(own, block)) {
                block.iter().enumerate().for_each(|(slot, &count)| self.raise(index * BLOCK + slot, count));
            }
        }
    }
}
