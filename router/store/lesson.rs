//! What the ranker has been taught, and how much of a request's text is kept for that.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Record;
use crate::access::mask;

/// A labelled request that the ranker learns from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Lesson {
    pub id: u64,
    pub text: String,
    /// With `wrong` empty too, nothing fitted.
    pub used: Vec<String>,
    pub wrong: Vec<String>,
    /// Only this project's routes learn from it.
    pub project: Option<String>,
    /// It is about the tools that `by` sends with its requests, and teaches no one else.
    pub inline: bool,
    pub by: String,
    #[schema(value_type = String)]
    pub at: Timestamp,
    #[schema(value_type = Option<String>)]
    pub expires: Option<Timestamp>,
}

impl Lesson {
    /// Ids from here on are for `--examples`, which belong to one process. Stored ones are far below.
    pub const FIRST_LOCAL_ID: u64 = 1 << 63;

    /// More than the ranker reads of a lesson.
    const MAX_CHARS: usize = 1000;

    /// What may be stored of a request's text: it is masked, and a long one keeps its two ends.
    pub fn kept_of(text: &str) -> String {
        ends(&mask::text(&Self::read_of(text)), Self::MAX_CHARS)
    }

    /// As much of a text as [`Self::kept_of`] reads. The cut lies well inside what that drops, so that no number is
    /// split before it is masked.
    pub fn read_of(text: &str) -> String {
        ends(text.trim(), 3 * Self::MAX_CHARS)
    }

    pub fn fits_nothing(&self) -> bool {
        self.used.is_empty() && self.wrong.is_empty()
    }

    /// Every skill that it calls used or wrong.
    pub fn skills(&self) -> impl Iterator<Item = &String> {
        self.used.iter().chain(&self.wrong)
    }

    pub fn teaches(&self, project: Option<&str>) -> bool {
        self.project.is_none() || self.project.as_deref() == project
    }
}

/// A text of at most `limit` characters, with its middle left out if need be.
fn ends(text: &str, limit: usize) -> String {
    let (head, tail) = (text.char_indices().nth(limit / 2), text.char_indices().nth_back(limit / 2 - 2));
    match head.zip(tail).filter(|_| text.chars().nth(limit).is_some()) {
        Some(((head, _), (tail, _))) => format!("{}…{}", &text[..head], &text[tail..]),
        None => text.into(),
    }
}

impl Record for Lesson {
    const KIND: &str = "lesson";
    const FOLLOWED: bool = true;

    fn key(&self) -> String {
        self.id.to_string()
    }
}
