//! Which pods restart, in which order, and who leads meanwhile.

pub mod broken;
pub mod budget;
pub mod dns;
pub mod due;
pub mod heir;
pub mod requested;
pub mod roll;
