//! What to fix, skill by skill.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Exhibit, Trial};

/// With fewer cases, or negatives, one case moves a skill's figures by several points.
const ENOUGH_CASES: usize = 40;
const ENOUGH_NEGATIVES: usize = 20;

/// A description is at fault when it errs one time in five, and more than once: a single miss may be a wrong label.
const FAULTY_SHARE: f64 = 0.2;
const FAULTY_COUNT: usize = 2;

/// How many cases are shown for one confusion.
const EXHIBITS: usize = 5;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct SkillReport {
    pub name: String,
    /// Cases that expect it or reject it.
    pub cases: usize,
    /// Cases that expect it.
    pub positives: usize,
    /// Cases that reject it or expect nothing.
    pub negatives: usize,
    pub picks: usize,
    pub wrong_picks: usize,
    pub misses: usize,
    pub false_calls: usize,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub false_call_rate: Option<f64>,
    pub faults: Vec<Fault>,
    /// The skills that take its cases or lose theirs to it, most often first.
    pub confused_with: Vec<String>,
    /// It has under 40 cases.
    pub few_cases: bool,
    /// It has under 20 negatives.
    pub few_negatives: bool,
}

/// What is wrong with a description. A vague one can have both faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// It takes requests that are not its own.
    Greedy,
    /// It misses requests that are.
    Timid,
}

/// One skill picked where another was needed. `null` stands for no skill.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Confusion {
    pub expected: Option<String>,
    pub picked: Option<String>,
    pub count: usize,
    /// The first few.
    pub cases: Vec<Exhibit>,
}

/// The most frequent first.
pub(super) fn confusions(trials: &[Trial]) -> Vec<Confusion> {
    let mut pairs: BTreeMap<_, Vec<&Trial>> = BTreeMap::new();
    for trial in trials {
        let missed: Vec<_> = trial.case.expect.iter().filter(|name| !trial.found(name)).map(Some).collect();
        let wrong: Vec<_> = trial.picks().iter().filter(|name| !trial.case.expects(name)).map(Some).collect();
        let (expected, picked) = match (missed.is_empty(), wrong.is_empty()) {
            (false, false) => (missed, wrong),
            (true, false) => (vec![None], wrong),
            (false, true) if trial.picks().is_empty() => (missed, vec![None]),
            _ => continue,
        };
        for pair in expected.iter().flat_map(|&expected| picked.iter().map(move |&picked| (expected, picked))) {
            pairs.entry(pair).or_default().push(trial);
        }
    }
    let confusion = |((expected, picked), trials): ((Option<&String>, Option<&String>), Vec<&Trial>)| Confusion {
        expected: expected.cloned(),
        picked: picked.cloned(),
        count: trials.len(),
        cases: trials.iter().take(EXHIBITS).map(|trial| trial.exhibit()).collect(),
    };
    let mut confusions: Vec<_> = pairs.into_iter().map(confusion).collect();
    confusions.sort_by_key(|confusion| std::cmp::Reverse(confusion.count));
    confusions
}

/// A report on each of `names`, those with the most errors first.
pub(super) fn skills<'a>(
    names: impl Iterator<Item = &'a str>,
    trials: &[Trial],
    confusions: &[Confusion],
) -> Vec<SkillReport> {
    let mut skills: BTreeMap<_, _> =
        names.map(|name| (name, SkillReport { name: name.into(), ..Default::default() })).collect();
    let mut update = |name: &str, change: &dyn Fn(&mut SkillReport)| skills.get_mut(name).map_or((), change);
    for trial @ Trial { case, .. } in trials {
        for name in &case.expect {
            update(name, &|skill| {
                (skill.cases, skill.positives) = (skill.cases + 1, skill.positives + 1);
                skill.misses += usize::from(!trial.found(name));
            });
        }
        for name in &case.reject {
            update(name, &|skill| {
                skill.cases += 1;
                skill.negatives += usize::from(!case.expect.is_empty());
            });
        }
        for name in trial.picks() {
            update(name, &|skill| {
                skill.picks += 1;
                skill.wrong_picks += usize::from(!case.expects(name));
                skill.false_calls += usize::from(case.forbids(name));
            });
        }
    }
    for (expected, picked) in confusions.iter().filter_map(|it| it.expected.as_ref().zip(it.picked.as_ref())) {
        update(expected, &|skill| skill.note_rival(picked));
        update(picked, &|skill| skill.note_rival(expected));
    }
    let fit_nothing = trials.iter().filter(|trial| trial.case.expect.is_empty()).count();
    let mut skills: Vec<_> = skills.into_values().map(|skill| skill.judged(fit_nothing)).collect();
    skills.sort_by_key(|skill| std::cmp::Reverse(skill.misses + skill.wrong_picks));
    skills
}

impl SkillReport {
    fn note_rival(&mut self, name: &String) {
        if !self.confused_with.contains(name) {
            self.confused_with.push(name.clone());
        }
    }

    /// Works out the figures from the counts. The cases that nothing fits are negatives for every skill.
    fn judged(self, fit_nothing: usize) -> Self {
        let negatives = self.negatives + fit_nothing;
        let percent = |part: usize, whole: usize| (whole > 0).then(|| 100.0 * part as f64 / whole as f64);
        let faulty =
            |errors: usize, whole: usize| errors >= FAULTY_COUNT && errors as f64 >= FAULTY_SHARE * whole as f64;
        let greedy = faulty(self.wrong_picks, self.picks) || faulty(self.false_calls, negatives);
        let faults = [greedy.then_some(Fault::Greedy), faulty(self.misses, self.positives).then_some(Fault::Timid)];
        Self {
            negatives,
            precision: percent(self.picks - self.wrong_picks, self.picks),
            recall: percent(self.positives - self.misses, self.positives),
            false_call_rate: percent(self.false_calls, negatives),
            faults: faults.into_iter().flatten().collect(),
            few_cases: self.cases < ENOUGH_CASES,
            few_negatives: negatives < ENOUGH_NEGATIVES,
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::metrics::tests::trial;

    #[test]
    fn a_skill_that_takes_anothers_cases_is_greedy_and_the_other_timid() {
        let mut trials = vec![trial("a", "", "a", 1); 40];
        trials.extend(vec![trial("b", "a", "a b", 2); 10]);
        trials.extend(vec![trial("b", "", "b", 1); 5]);
        trials.extend(vec![trial("", "", "a", 0); 10]);
        let confusions = confusions(&trials);
        let [Confusion { expected: Some(expected), picked: Some(picked), count: 10, .. }] = &confusions[..] else {
            panic!("{confusions:?}")
        };
        assert_eq!([expected, picked], ["b", "a"]);

        let skills = skills(["a", "b", "c"].into_iter(), &trials, &confusions);
        let [a, b, c] = &skills[..] else { panic!("{skills:?}") };
        assert_eq!([a.precision, a.recall, a.false_call_rate], [Some(80.0), Some(100.0), Some(50.0)]);
        assert_eq!((&a.faults[..], &b.faults[..], c.faults.len()), (&[Fault::Greedy][..], &[Fault::Timid][..], 0));
        assert_eq!([&a.confused_with[0], &b.confused_with[0]], ["b", "a"]);
        assert_eq!([a.few_cases, a.few_negatives, b.few_cases, b.few_negatives], [false, false, true, true]);
    }
}
