//! Labelled requests as a source of lessons: `--examples` files, and the text by which any request is learned.

use std::sync::Arc;

use jiff::Timestamp;
use rayon::prelude::*;
use skillroute_index::{RankOptions, Request, Role};

use super::{Catalog, Snapshot, View};
use crate::access::Caller;
use crate::case::Case;
use crate::error::Result;
use crate::providers::clip;
use crate::store::Lesson;

/// How many of the user's earlier messages a follow-up is learned with, and how much of each. The request that it
/// follows is often two back, behind the answer to a question.
const EARLIER_TURNS: usize = 2;
const EARLIER_CHARS: usize = 200;

/// What a later message must have to be taken for a request of its own. Both are set by judgement, and strictly: one
/// that is wrongly joined to its history only teaches less, while a "yes" that is learned alone draws every later one.
const ALONE_WORDS: usize = 5;
const ALONE_CONFIDENCE: f32 = 0.9;

/// Chinese has no spaces, and about two characters to a word.
fn words(text: &str) -> usize {
    let is_han = |c: char| ('\u{3400}'..='\u{9fff}').contains(&c);
    let spaced = text.split(|c: char| c.is_whitespace() || is_han(c)).filter(|word| word.contains(char::is_alphabetic));
    spaced.count() + text.chars().filter(|c| is_han(*c)).count() / 2
}

/// The last message, after the user's messages before it.
pub fn in_context(request: &Request) -> String {
    let said: Vec<_> = request.history.iter().filter(|turn| turn.role == Role::User).collect();
    let earlier = said[said.len().saturating_sub(EARLIER_TURNS)..].iter().map(|turn| clip(&turn.text, EARLIER_CHARS));
    earlier.chain([request.query.as_str()]).collect::<Vec<_>>().join("\n")
}

impl View<'_> {
    /// What a labelled request teaches, or `None` if it cannot be learned safely.
    ///
    /// "Yes, the second one" says nothing about a skill, so a follow-up is learned with the messages before it. Only what
    /// it used is kept: to call a skill wrong for that text would also turn it away from the earlier request.
    pub fn lesson(&self, request: &Request, used: Vec<String>, wrong: Vec<String>) -> Result<Option<Lesson>> {
        let (text, wrong) = match self.stands_alone(request, &used)? {
            true => (request.query.clone(), wrong),
            false if used.is_empty() => return Ok(None),
            false => (in_context(request), Vec::new()),
        };
        let (project, by) = (self.place.project.map(Into::into), self.caller.name.clone());
        Ok(Some(Lesson { id: 0, text, used, wrong, project, inline: false, by, at: Timestamp::now(), expires: None }))
    }

    /// Whether the last message by itself clearly asks for a skill: one that was used, or the one that the conversation asks for.
    fn stands_alone(&self, request: &Request, used: &[String]) -> Result<bool> {
        if request.history.iter().all(|turn| turn.role != Role::User) {
            return Ok(true);
        }
        if words(&request.query) < ALONE_WORDS {
            return Ok(false);
        }
        let Snapshot { index, weights, .. } = self.snapshot;
        let visible = |id| self.admits(id).is_some();
        let options = RankOptions {
            visible: Some(&visible),
            scope: self.place.project,
            weights: weights.as_deref(),
            ..RankOptions::default()
        };
        let first = |history: &[_]| -> Result<_> {
            let request = Request { query: request.query.clone(), history: history.to_vec(), ..Request::default() };
            let ranking = index.rank(&index.engine().encode(&request)?, &options)?;
            Ok(ranking
                .hits
                .first()
                .filter(|_| ranking.fits && ranking.confidence >= ALONE_CONFIDENCE)
                .and_then(|hit| self.snapshot.entry(hit.id))
                .map(|it| it.name()))
        };
        let Some(alone) = first(&[])? else { return Ok(false) };
        Ok(used.iter().any(|name| name == alone) || first(&request.history)? == Some(alone))
    }
}

impl Catalog {
    /// Learns labelled requests, in this process alone.
    pub fn teach(&self, examples: &[Case]) -> Result<()> {
        let (snapshot, operator) = (self.snapshot(), Caller::operator());
        let lesson = |case: &Case| {
            let (used, wrong) = (snapshot.skill_names(&case.expect), snapshot.skill_names(&case.reject));
            View::of(&snapshot, &operator).lesson(&case.conversation()?, used, wrong)
        };
        let lessons = examples.par_iter().map(lesson).collect::<Result<Vec<_>>>()?;
        self.edit(|edit| {
            let first = edit.next.lessons.get_max().map_or(0, |(id, _)| id + 1).max(Lesson::FIRST_LOCAL_ID);
            for (id, lesson) in (first..).zip(lessons.into_iter().flatten()) {
                edit.learn(Arc::new(Lesson { id, ..lesson }));
            }
        })
    }
}
