//! What a backup is made of, and what a Job decides about one. The Jobs' I/O is in `io/job/`.

pub mod manifest;
pub mod placement;
pub mod rdb;
pub mod retention;
pub mod stream;
