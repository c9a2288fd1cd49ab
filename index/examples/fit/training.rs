//! What the weights are fitted on: each set's training cases, and situations made from them that no set has.

use std::collections::{HashMap, HashSet};

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use skillroute_index::fit::Trial;

use crate::Result;
use crate::sets::{Asked, Bench, Case, Message, Set};

/// Cases taken from one set. With 600, another draw of them moved a set's Hit@1 by a point.
const CASES: usize = 1500;
const SMALL_CATALOGS: usize = 400;
const CONVERSATIONS: usize = 80;

/// An assistant's question, and an answer that means nothing without the turns before it.
const FOLLOW_UPS: [(&str, &str); 10] = [
    ("Shall I go ahead?", "Yes, please do."),
    ("I found three options. Which would you like?", "The second one."),
    ("That did not work.", "Try again"),
    ("Done. Anything else?", "Now do the same for next week"),
    ("Could you give me the details?", "Sure, it's 48213, under the name Dana Okafor."),
    ("Here is the result.", "And what about the other one?"),
    ("需要我现在处理吗？", "好的，就这样办"),
    ("有几个选择，您要哪个？", "第一个吧"),
    ("已经完成了。", "那明天的呢？"),
    ("请提供具体信息。", "编号是 20931，姓王"),
];

/// Trials of one kind from one set.
pub struct Group {
    pub family: String,
    pub name: String,
    pub trials: Vec<Trial>,
}

pub struct Training<'a> {
    bench: &'a Bench,
    sets: &'a [Set],
    small_talk: Vec<Asked>,
    random: StdRng,
    groups: Vec<Group>,
}

impl<'a> Training<'a> {
    pub fn groups(bench: &'a Bench, sets: &'a [Set], small_talk: &[Case]) -> Result<Vec<Group>> {
        let mut training = Self {
            bench,
            sets,
            small_talk: bench.ask(small_talk.to_vec())?,
            random: StdRng::seed_from_u64(1),
            groups: Vec::new(),
        };
        for set in sets.iter().filter(|set| !set.train.is_empty()) {
            let taught: HashSet<&str> = set.examples.iter().map(|example| example.query.as_str()).collect();
            let mut cases: Vec<Case> =
                set.train.iter().filter(|case| !taught.contains(case.query.as_str())).cloned().collect();
            cases.shuffle(&mut training.random);
            let asked = bench.ask(cases.into_iter().take(CASES))?;
            if set.has_descriptions() {
                training.whole_catalog(set, &asked)?;
                training.small_catalogs(set, &asked)?;
            }
            if !set.examples.is_empty() {
                training.with_examples(set, &asked)?;
                training.out_of_scope(set)?;
            }
        }
        Ok(training.groups)
    }

    /// Adds trials that together weigh `weight`, so that a large set counts no more than a small one. Translations
    /// of one set share that weight.
    fn add(&mut self, set: &Set, kind: &str, weight: f32, mut trials: Vec<Trial>) {
        let translations = self.sets.iter().filter(|other| other.family() == set.family()).count();
        let each = weight / (translations * trials.len()) as f32;
        trials.iter_mut().for_each(|trial| trial.weight = each);
        self.groups.push(Group { family: set.family().into(), name: format!("{}{kind}", set.name), trials });
    }

    fn whole_catalog(&mut self, set: &Set, asked: &[Asked]) -> Result<()> {
        let catalog = self.bench.catalog(set.tools.clone(), &[])?;
        self.add(set, "", 1.0, catalog.trials(asked)?);
        self.add(set, ", small talk", 0.3, catalog.trials(&self.small_talk)?);

        let single: Vec<&Case> = asked.iter().map(|asked| &asked.case).filter(|case| case.history.is_empty()).collect();
        let (mut changes, mut follow_ups) = (Vec::new(), Vec::new());
        let summary = |case: &Case| {
            set.tools.iter().find(|tool| case.expect.contains(&tool.name)).map_or("", |tool| &tool.description)
        };
        for (at, pair) in single.chunks_exact(2).take(CONVERSATIONS).enumerate() {
            let (question, answer) = FOLLOW_UPS[at % FOLLOW_UPS.len()];
            let earlier = exchange(&pair[1].query, summary(pair[1]));
            // Two follow-ups in three come after another task, and the assistant restates the new one.
            let history = match at % 3 {
                0 => exchange(&pair[0].query, question),
                _ => [earlier.clone(), exchange(&pair[0].query, summary(pair[0]))].concat(),
            };
            follow_ups.push(Case { history, query: answer.into(), ..pair[0].clone() });
            changes.push(Case { history: earlier, ..pair[0].clone() });
        }
        self.add(set, ", change of subject", 0.1, catalog.trials(&self.bench.ask(changes)?)?);
        self.add(set, ", follow-up", 0.03, catalog.trials(&self.bench.ask(follow_ups)?)?);
        Ok(())
    }

    /// Each catalog is asked for one of its tools, for small talk, and for tools that it most likely lacks.
    fn small_catalogs(&mut self, set: &Set, asked: &[Asked]) -> Result<()> {
        let (mut real, mut idle, mut lacking) = (Vec::new(), Vec::new(), Vec::new());
        for (at, pair) in asked.windows(2).take(SMALL_CATALOGS).enumerate() {
            let tools = set.sample(&pair[0].case, [5, 10, 10, 20][at % 4], &mut self.random);
            let catalog = self.bench.catalog(tools, &[])?;
            real.push(catalog.trial(&pair[0])?);
            idle.extend(self.small_talk.choose(&mut self.random).map(|asked| catalog.trial(asked)).transpose()?);
            lacking.extend(Some(catalog.trial(&pair[1])?).filter(|trial| trial.expect.is_empty()));
        }
        self.add(set, ", small catalogs", 0.3, real);
        self.add(set, ", small catalogs, small talk", 0.1, idle);
        self.add(set, ", small catalogs, skills removed", 0.05, lacking);
        Ok(())
    }

    /// Examples are dropped at random, so that the fit sees well taught skills beside new ones.
    fn with_examples(&mut self, set: &Set, asked: &[Asked]) -> Result<()> {
        for (kind, weight, quotas) in [
            (", examples", 1.0, &[usize::MAX][..]),
            (", uneven examples", 1.0, &[0, 0, 0, 1, 3, 8, 20, 20]),
            (", few examples", 0.4, &[0, 1, 2, 3, 5]),
        ] {
            let mut left: HashMap<&str, usize> =
                set.tools.iter().map(|tool| (&*tool.name, quotas[self.random.random_range(..quotas.len())])).collect();
            let mut examples = set.examples.clone();
            for example in &mut examples {
                example
                    .expect
                    .retain(|name| left.get_mut(&**name).filter(|left| **left > 0).map(|left| *left -= 1).is_some());
            }
            examples.retain(|example| !example.expect.is_empty());
            let catalog = self.bench.catalog(set.tools.clone(), &examples)?;
            self.add(set, kind, weight, catalog.trials(asked)?);
            if set.has_descriptions() {
                self.add(set, &format!("{kind}, small talk"), 0.05, catalog.trials(&self.small_talk)?);
            }
        }
        for percent in [80, 20] {
            let tools = set.tools.sample(&mut self.random, set.tools.len() * percent / 100).cloned().collect();
            let trials = self.bench.catalog(tools, &set.examples)?.trials(asked)?;
            let (lacking, real) = trials.into_iter().partition(|trial| trial.expect.is_empty());
            self.add(set, &format!(", examples, {percent}% of the skills"), 0.15, real);
            // Where labels name only some of the tools that would do, a request whose tools are gone often still has one.
            let weight = if set.has_descriptions() { 0.05 } else { 0.4 };
            self.add(set, &format!(", examples, {percent}% of the skills, others removed"), weight, lacking);
        }
        Ok(())
    }

    /// A well taught catalog is asked the other sets' requests. Longer ones than its own would be too easy to tell.
    fn out_of_scope(&mut self, set: &Set) -> Result<()> {
        let longest = set.train.iter().map(|case| case.query.len()).max().unwrap_or(0);
        let others = self.sets.iter().filter(|other| other.name != set.name).flat_map(|other| &other.train);
        let others = others.filter(|case| case.history.is_empty() && case.query.len() <= longest);
        let cases = others.sample(&mut self.random, CASES).into_iter();
        let asked = self.bench.ask(cases.map(|case| Case { expect: Vec::new(), ..case.clone() }))?;
        let catalog = self.bench.catalog(set.tools.clone(), &set.examples)?;
        self.add(set, ", examples, out of scope", 0.3, catalog.trials(&asked)?);
        Ok(())
    }
}

fn exchange(request: &str, reply: &str) -> Vec<Message> {
    [("user", request), ("assistant", reply)]
        .map(|(role, content)| Message { role: role.into(), content: content.into() })
        .into()
}
