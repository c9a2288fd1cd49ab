//! Strategies put the skills that fit in order. They cannot add one.

use crate::settings::rules::{Blend, Order, StrategyName};
use crate::skill::Skill;

/// A skill that fits the request, and its relevance from 0 to 1.
#[derive(Clone, Copy)]
pub struct Fit<'a> {
    pub skill: &'a Skill,
    pub score: f32,
}

pub trait Strategy {
    /// Higher goes first, and equals stay in order of relevance. `all` is every skill that fits.
    fn merit(&self, fit: Fit, all: &[Fit]) -> f64;
}

impl Strategy for StrategyName {
    fn merit(&self, fit: Fit, _: &[Fit]) -> f64 {
        match self {
            Self::Relevance => fit.score.into(),
            Self::Priority => fit.skill.priority.into(),
            Self::Cost => -fit.skill.cost,
        }
    }
}

impl Strategy for Blend {
    /// Priority and cost have no unit, so each is scaled to run from 0 to 1 over the skills that fit.
    fn merit(&self, fit: Fit, all: &[Fit]) -> f64 {
        let scaled = |part: StrategyName| {
            let merits = all.iter().map(|other| part.merit(*other, all));
            let (low, high) = merits.fold((f64::MAX, f64::MIN), |(low, high), merit| (low.min(merit), high.max(merit)));
            if high > low { (part.merit(fit, all) - low) / (high - low) } else { 0.0 }
        };
        self.relevance * f64::from(fit.score)
            + self.priority * scaled(StrategyName::Priority)
            + self.cost * scaled(StrategyName::Cost)
    }
}

impl Strategy for Order {
    fn merit(&self, fit: Fit, all: &[Fit]) -> f64 {
        match self {
            Self::Named(name) => name.merit(fit, all),
            Self::Blend(blend) => blend.merit(fit, all),
        }
    }
}
