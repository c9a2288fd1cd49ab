//! Telling the cases that a catalog has learned from, on which any score would flatter it.

use std::collections::HashSet;

use crate::case::Case;
use crate::catalog::{Snapshot, in_context};
use crate::store::Lesson;

/// The texts that some catalogs know: feedback, `--examples`, and manifests' `examples` and `not_for`.
pub struct Learned(HashSet<String>);

impl Learned {
    pub fn by<'a>(snapshots: impl IntoIterator<Item = &'a Snapshot>, project: Option<&str>) -> Self {
        let mut texts = HashSet::new();
        for snapshot in snapshots {
            let skills = snapshot.listings().flat_map(|listing| listing.entries()).map(|entry| &entry.skill);
            let written = skills.flat_map(|skill| skill.examples.iter().chain(&skill.not_for));
            let lessons = snapshot.lessons.values().filter(|lesson| !lesson.inline && lesson.teaches(project));
            texts.extend(written.chain(lessons.map(|lesson| &lesson.text)).map(|text| plain(text)));
        }
        Self(texts)
    }

    /// The cases that were not learned from, in any of the forms in which they would have been.
    pub fn unseen(&self, cases: &[Case]) -> Vec<Case> {
        let knows = |text: &str| self.0.contains(&plain(text)) || self.0.contains(&plain(&Lesson::kept_of(text)));
        let seen = |case: &Case| knows(&case.query) || case.conversation().is_ok_and(|it| knows(&in_context(&it)));
        cases.iter().filter(|case| self.0.is_empty() || !seen(case)).cloned().collect()
    }
}

/// Letter case, spacing and punctuation do not make a request new.
pub(super) fn plain(text: &str) -> String {
    let letters: String = text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    if letters.is_empty() { text.into() } else { letters }
}
