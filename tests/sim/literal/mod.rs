//! Runs the real rendering, commands and reply parsing.
