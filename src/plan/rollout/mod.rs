//! Which pods restart, in which order, and who leads meanwhile.

pub mod budget;
pub mod due;
pub mod roll;
