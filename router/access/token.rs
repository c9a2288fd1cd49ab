//! Bearer tokens. Only their hashes are kept.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Caller;

/// A token as the registry stores it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Token {
    pub hash: String,
    pub caller: Caller,
    pub created_at: Timestamp,
    pub revoked: bool,
}

impl Token {
    pub fn new(secret: &str, caller: Caller) -> Self {
        Self { hash: hash(secret), caller, created_at: Timestamp::now(), revoked: false }
    }
}

/// A new secret of 256 random bits.
pub fn generate() -> String {
    format!("sr_{}", blake3::Hash::from_bytes(rand::random()))
}

/// Secrets are random, so a fast hash is enough; and as only hashes are compared, timing reveals nothing of them.
pub fn hash(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_string()
}
