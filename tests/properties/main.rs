//! Seeded random operations on the library, checked against what must always hold.

mod budget;
mod registry;
