//! Names with wildcards, as settings write them.

use globset::{Glob, GlobMatcher};
use serde::{Deserialize, Serialize};

/// A name in which `*` stands for any run of characters.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(GlobMatcher);

impl Pattern {
    pub fn any() -> Self {
        Self::try_from("*".to_owned()).expect("`*` is a valid pattern")
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

impl TryFrom<String> for Pattern {
    type Error = globset::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(Glob::new(&text)?.compile_matcher()))
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.glob().to_string()
    }
}
