//! How much is learned. Past a bound the oldest lesson goes, from whoever has given the most, so that one noisy caller
//! cannot take more than an equal share.

use std::collections::HashMap;

use crate::store::Lesson;

/// For one skill in one project, and as many again against it: five times the 20 that the ranker is measured with.
const PER_SKILL: usize = 100;

/// Requests that nothing fitted, in one project. They have no one subject, so it takes more of them.
const FITTING_NOTHING: usize = 1000;

/// From one token, which could otherwise name projects or tools without end: a hundred skills' worth, twice over.
const PER_CALLER: usize = 20_000;

/// The ids of the lessons that `new` takes the place of. `held` is oldest first.
///
/// A caller's second word on one text is folded into `new`, so that saying a thing again gives it no more weight.
pub(super) fn make_room<'a>(held: impl Iterator<Item = &'a Lesson>, new: &mut Lesson) -> Vec<u64> {
    let (repeated, mut held): (Vec<_>, Vec<_>) =
        held.partition(|old| is_beside(old, new) && old.by == new.by && old.text == new.text);
    repeated.iter().for_each(|old| fold(old, new));
    let mut gone: Vec<u64> = repeated.iter().map(|old| old.id).collect();
    let mut bound = |limit: usize, counts: &dyn Fn(&Lesson) -> bool| {
        if let Some(id) = surplus(held.iter().copied().filter(|old| counts(old)).collect(), limit) {
            held.retain(|old| old.id != id);
            gone.push(id);
        }
    };
    new.used.iter().for_each(|name| bound(PER_SKILL, &|old| is_beside(old, new) && old.used.contains(name)));
    new.wrong.iter().for_each(|name| bound(PER_SKILL, &|old| is_beside(old, new) && old.wrong.contains(name)));
    if new.fits_nothing() {
        bound(FITTING_NOTHING, &|old| is_beside(old, new) && old.fits_nothing());
    }
    bound(PER_CALLER, &|old| old.by == new.by);
    gone
}

/// Whether two lessons teach the same routes.
fn is_beside(one: &Lesson, other: &Lesson) -> bool {
    one.project == other.project && one.inline == other.inline && (!one.inline || one.by == other.by)
}

/// Keeps what the earlier lesson said and the new one does not overrule.
fn fold(old: &Lesson, new: &mut Lesson) {
    if new.fits_nothing() {
        return;
    }
    if new.used.is_empty() {
        new.used = old.used.iter().filter(|name| !new.wrong.contains(name)).cloned().collect();
    }
    let still_wrong = old.wrong.iter().filter(|name| !new.skills().any(|named| named == *name));
    new.wrong.extend(still_wrong.cloned().collect::<Vec<_>>());
}

/// The lesson that must go before one more joins `group`.
fn surplus(group: Vec<&Lesson>, limit: usize) -> Option<u64> {
    if group.len() < limit {
        return None;
    }
    let mut given: HashMap<&str, usize> = HashMap::new();
    group.iter().for_each(|lesson| *given.entry(&lesson.by).or_default() += 1);
    let most = given.values().max()?;
    group.iter().find(|lesson| given.get(lesson.by.as_str()) == Some(most)).map(|lesson| lesson.id)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lesson(id: u64, by: &str, used: &[&str], wrong: &[&str]) -> Lesson {
        let names = |names: &[&str]| names.iter().map(ToString::to_string).collect();
        let (text, at) = (id.to_string(), jiff::Timestamp::UNIX_EPOCH);
        Lesson {
            id,
            text,
            used: names(used),
            wrong: names(wrong),
            project: None,
            inline: false,
            by: by.into(),
            at,
            expires: None,
        }
    }

    #[test]
    fn a_noisy_caller_pushes_out_only_its_own_oldest() {
        let mut held = vec![lesson(0, "quiet", &["a"], &[]), lesson(1, "noisy", &["b"], &[])];
        for id in 2..500 {
            let mut new = lesson(id, "noisy", &["a"], &[]);
            let gone = make_room(held.iter(), &mut new);
            held.retain(|old| !gone.contains(&old.id));
            held.push(new);
        }
        let expected: Vec<u64> = [0, 1].into_iter().chain(401..500).collect();
        assert_eq!(held.iter().map(|lesson| lesson.id).collect::<Vec<_>>(), expected);
        let mut elsewhere = Lesson { project: Some("shop".into()), ..lesson(500, "noisy", &["a"], &[]) };
        assert!(make_room(held.iter(), &mut elsewhere).is_empty());
    }

    #[test]
    fn a_second_word_on_one_text_amends_the_first() {
        let first = lesson(1, "me", &["a", "b"], &["c"]);
        for (said, kept) in [
            (lesson(1, "me", &[], &["b"]), lesson(1, "me", &["a"], &["b", "c"])),
            (lesson(1, "me", &["c"], &[]), lesson(1, "me", &["c"], &[])),
            (lesson(1, "me", &[], &[]), lesson(1, "me", &[], &[])),
        ] {
            let mut new = said;
            assert_eq!(make_room([&first].into_iter(), &mut new), [1]);
            assert_eq!(new, kept);
        }
        assert!(make_room([&first].into_iter(), &mut lesson(1, "you", &["a"], &[])).is_empty());
    }
}
