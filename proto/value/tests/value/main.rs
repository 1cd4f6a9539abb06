//! Tests of values and their encodings.

mod numbers;
mod round_trips;
mod values;
mod wire;
