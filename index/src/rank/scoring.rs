//! From an observation and weights to a ranking, in stages that are fitted one after another.

use super::observation::{Candidate, Observation};
use super::signals::{Calibration, FollowUp, Gate, History, Match, Signals, Taught};
use super::weights::SMALL_CATALOG;
use super::{Hit, Ranking, Weights, highest, sigmoid, softmax_shares};

/// What the tool calls and results can add to a logit: enough to order equals, too little to displace the request.
const EVIDENCE_WEIGHT: f32 = 1.0;

/// What repeating a labelled request adds to a logit, or takes from it. It outweighs the rest, so a correction holds.
const REPEAT_WEIGHT: f32 = 12.0;

/// An exclusion turns a request away when its logit leads its owner's by this much, and its words are really there.
/// The margin was chosen on `evalsets/exclusions`.
const EXCLUSION_MARGIN: f32 = 2.4;
const EXCLUSION_FLOOR: f32 = 0.3;

/// Logits this close are a tie: the odds differ by a twentieth.
const TIE: f32 = 0.05;

/// With this many examples a skill's ground is mapped, and abstention goes by them. A manifest's few cover too little.
const WELL_COVERED: f32 = 16.0;

/// Each candidate's logit at each stage.
pub struct Stages<'a> {
    observation: &'a Observation,
    weights: &'a Weights,
    /// For the last message alone.
    pub matching: Vec<f32>,
    pub history: Vec<History>,
    pub follow_up: FollowUp,
    /// With the earlier turns.
    pub prior: Vec<f32>,
    pub taught: Vec<Taught>,
    /// With examples and evidence.
    pub logits: Vec<f32>,
    excluded_by: Vec<Option<&'a str>>,
    /// Softmax shares, in which excluded candidates have no part.
    shares: Vec<f32>,
}

impl<'a> Stages<'a> {
    pub fn new(observation: &'a Observation, weights: &'a Weights) -> Self {
        let candidates = &observation.candidates;
        let each = |value: &dyn Fn(usize, &Candidate) -> f32| -> Vec<f32> {
            candidates.iter().enumerate().map(|(at, candidate)| value(at, candidate)).collect()
        };
        let matching = each(&|_, candidate| candidate.matching.logit(&weights.matching));
        let fade = f32::from(observation.has_history);
        let with_match = |(own, logit): (&Candidate, &f32)| History { last_message: fade * logit, ..own.history };
        let history: Vec<History> = candidates.iter().zip(&matching).map(with_match).collect();
        let follow_up = FollowUp {
            bias: 1.0,
            best_match: highest(&matching) / 5.0,
            length: (observation.terms as f32).ln_1p(),
            continuity: observation.continuity,
            was_asked: f32::from(observation.was_asked),
        };
        let leaning = sigmoid(follow_up.logit(&weights.follow_up));
        let prior = each(&|at, _| matching[at] + leaning * history[at].logit(&weights.history));

        let taught = taught_signals(observation, &matching, &prior, &weights.taught);
        let logits = each(&|at, candidate| prior[at] + taught[at].logit(&weights.taught) + candidate.fixed_logit());

        let excluded_by: Vec<_> = candidates.iter().map(|candidate| candidate.excluded_by(weights)).collect();
        let shares = softmax_shares(&each(&|at, _| if excluded_by[at].is_some() { -1e4 } else { logits[at] }), 1.0);
        Self { observation, weights, matching, history, follow_up, prior, taught, logits, excluded_by, shares }
    }

    /// The candidate with the highest logit that no exclusion turns away.
    fn best(&self) -> Option<usize> {
        let allowed = (0..self.logits.len()).rev().filter(|&at| self.excluded_by[at].is_none());
        allowed.max_by(|&a, &b| self.logits[a].total_cmp(&self.logits[b]))
    }

    pub fn calibration(&self) -> Vec<Calibration> {
        let list = Calibration {
            bias: 1.0,
            share: 0.0,
            best_share: highest(&self.shares).ln(),
            best_match: self.follow_up.best_match,
            clauses: (self.observation.clauses as f32).ln(),
            length: self.follow_up.length,
        };
        let (best_logit, best_share) = (self.best().map_or(0.0, |best| self.logits[best]), list.best_share);
        self.logits.iter().map(|logit| Calibration { share: best_share + logit - best_logit, ..list }).collect()
    }

    /// `None` when there is no candidate to judge by.
    pub fn gate(&self) -> Option<Gate> {
        let (best, candidates) = (self.best()?, &self.observation.candidates);
        let (matching, examples) = (candidates[best].matching, self.taught[best]);
        let covered = |candidate: &Candidate| (candidate.teaching.examples as f32 / WELL_COVERED).min(1.0);
        let taught =
            covered(&candidates[best]).min(candidates.iter().map(covered).sum::<f32>() / candidates.len() as f32);
        let (best_match, length) = (self.matching[best] / 5.0, self.follow_up.length);
        let catalog_size = (self.observation.catalog_size as f32).ln();
        let (best_share, small_talk, untaught) = (self.shares[best].ln(), self.observation.small_talk, 1.0 - taught);
        Some(Gate {
            bias: 1.0,
            history: (self.prior[best] - self.matching[best]).max(0.0).ln_1p(),
            catalog_size,
            best_match: untaught * best_match,
            best_share: untaught * best_share,
            cosine: untaught * matching.cosine,
            keywords: untaught * matching.keywords,
            name_words: untaught * matching.name_words,
            description_words: untaught * matching.description_words,
            request_words: untaught * matching.request_words,
            length: untaught * length,
            small_talk: untaught * small_talk,
            taught,
            taught_size: taught * catalog_size,
            taught_share: taught * best_share,
            taught_length: taught * length,
            taught_small_talk: taught * small_talk,
            new_terms: taught * self.observation.new_terms,
            term_odds: examples.term_odds,
            nearest_example: examples.nearest_example,
            centroid: examples.centroid,
            vote: examples.vote,
        })
    }

    /// The probability that anything fits, and whether that is enough.
    fn verdict(&self) -> (f32, bool) {
        if self.observation.candidates.iter().any(|candidate| candidate.named) {
            return (1.0, true);
        }
        let (Some(best), Some(gate), false) = (self.best(), self.gate(), self.observation.is_blank) else {
            return (0.0, false);
        };
        let repeat = self.observation.candidates[best].teaching.repeat - self.observation.refusal;
        let logit = gate.logit(&self.weights.gate) + 2.0 * REPEAT_WEIGHT * repeat;
        // The gate learned from whole sentences and doubts a terse message. A skill's own words are no small talk.
        let needed = if self.observation.catalog_size <= SMALL_CATALOG { 0.5 } else { 1.0 };
        let threshold = self.weights.threshold(&gate);
        let logit = if self.observation.candidates[best].echo >= needed && repeat >= 0.0 {
            logit.max(threshold)
        } else {
            logit
        };
        (sigmoid(logit), logit >= threshold)
    }

    pub fn ranking(&self, explain: bool) -> Ranking {
        let (candidates, cutoff) = (&self.observation.candidates, self.weights.cutoff(self.observation.catalog_size));
        let (confidence, fits) = self.verdict();
        let calibrated: Vec<f32> =
            self.calibration().iter().map(|signals| sigmoid(signals.logit(&self.weights.calibration))).collect();
        let best = self.best();
        // Many equals share the probability between them, and none has a better claim than the rest.
        let is_as_good_as_best = |at: usize| best.is_some_and(|best| self.logits[at] >= self.logits[best] - TIE);
        let score = |at: usize| match &candidates[at] {
            _ if self.excluded_by[at].is_some() => 0.0,
            Candidate { named: true, .. } => calibrated[best.unwrap_or(at)].max(cutoff),
            _ if !fits => calibrated[at] * confidence,
            Candidate { teaching, .. } if teaching.repeat < 0.0 => calibrated[at] * (1.0 + teaching.repeat),
            Candidate { has_task, .. } if *has_task || is_as_good_as_best(at) => calibrated[at].max(cutoff),
            _ => calibrated[at],
        };
        let hit = |at: usize| Hit {
            id: candidates[at].entry.id,
            score: score(at),
            named: candidates[at].named,
            excluded_by: self.excluded_by[at].map(str::to_owned),
            signals: if explain { self.explain(at) } else { Vec::new() },
        };
        let mut hits: Vec<(Hit, f32)> = (0..candidates.len()).map(|at| (hit(at), self.logits[at])).collect();
        let class = |hit: &Hit| (hit.excluded_by.is_some(), !hit.named);
        hits.sort_by(|(a, a_logit), (b, b_logit)| {
            class(a).cmp(&class(b)).then(b.score.total_cmp(&a.score)).then(b_logit.total_cmp(a_logit))
        });
        Ranking { hits: hits.into_iter().map(|(hit, _)| hit).collect(), fits, confidence, cutoff }
    }

    fn explain(&self, at: usize) -> Vec<(&'static str, f32)> {
        let candidate = &self.observation.candidates[at];
        let others = [
            ("history", self.prior[at] - self.matching[at]),
            ("evidence", EVIDENCE_WEIGHT * candidate.evidence),
            ("examples", self.taught[at].logit(&self.weights.taught)),
            ("repeat", REPEAT_WEIGHT * candidate.teaching.repeat),
        ];
        candidate.matching.shares(&self.weights.matching).chain(others).filter(|&(_, share)| share != 0.0).collect()
    }
}

/// Each candidate's teaching, with the signals that depend on logits filled in.
fn taught_signals(observation: &Observation, matching: &[f32], prior: &[f32], weights: &Taught) -> Vec<Taught> {
    let mut taught: Vec<Taught> = observation.candidates.iter().map(|candidate| candidate.teaching.signals).collect();
    for (signals, matching) in taught.iter_mut().zip(matching) {
        signals.prior_logit = signals.has_examples * matching / 5.0;
    }
    let alone: Vec<f32> = taught.iter().zip(prior).map(|(signals, prior)| prior + signals.logit(weights)).collect();
    for (signals, lead) in taught.iter_mut().zip(team_leads(&observation.teams, &alone)) {
        signals.together = signals.has_examples * lead.unwrap_or(0.0) / 3.0;
    }
    taught
}

/// For each candidate that is in a team, the highest mean logit of its teams, less its own.
fn team_leads(teams: &[Vec<usize>], logits: &[f32]) -> Vec<Option<f32>> {
    let mut leads = vec![None; logits.len()];
    for team in teams {
        let mean = team.iter().map(|&at| logits[at]).sum::<f32>() / team.len() as f32;
        team.iter().for_each(|&at| leads[at] = Some((mean - logits[at]).max(leads[at].unwrap_or(f32::MIN))));
    }
    leads
}

impl Candidate {
    /// The part of the logit that is a rule, and not fitted.
    pub fn fixed_logit(&self) -> f32 {
        EVIDENCE_WEIGHT * self.evidence + REPEAT_WEIGHT * self.teaching.repeat
    }

    /// The exclusion that matches the request better than the skill does.
    fn excluded_by(&self, weights: &Weights) -> Option<&str> {
        // An exclusion has no parameters and is short, so it borrows these from its owner, and they decide nothing.
        let Match { parameter_words, values, detail_keywords, description_length, .. } = self.matching;
        let logit = |item: &Match| {
            Match { parameter_words, values, detail_keywords, description_length, ..*item }.logit(&weights.matching)
        };
        let bar =
            self.matching.logit(&weights.matching) + EXCLUSION_MARGIN + REPEAT_WEIGHT * self.teaching.repeat.max(0.0);
        let taught = self.teaching.signals.nearest_example / self.teaching.signals.has_examples.max(f32::MIN_POSITIVE);
        let is_present = |item: &Match| {
            item.cosine.max(item.name_words).max(item.name_covered) >= EXCLUSION_FLOOR && item.cosine >= taught - 0.1
        };
        let items =
            self.entry.exclusions.iter().zip(&self.exclusions).filter(|(_, item)| !self.named && is_present(item));
        let best = items.map(|((text, _), item)| (text.as_str(), logit(item))).max_by(|a, b| a.1.total_cmp(&b.1));
        best.filter(|&(_, logit)| logit > bar).map(|(text, _)| text)
    }
}
