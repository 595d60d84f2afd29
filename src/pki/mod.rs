//! Turns certificates and keys, as people write them, into checked material and plain facts.

mod facts;

pub use facts::{Leaf, Root, Validity};
