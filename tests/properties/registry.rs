//! The registry and its index agree with a plain model of register, publish, canary, promote, rollback and delist.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use semver::Version;
use skillroute::access::Caller;
use skillroute::error::Result;
use skillroute::registry::{Action, Submission, SubmitOptions};
use skillroute::route::{RouteRequest, route};
use skillroute::service::{Service, Start};
use skillroute::settings::Settings;
use skillroute::skill::Skill;
use skillroute::store::registration::State;
use skillroute_index::Engine;

const NAMES: [&str; 3] = ["alpha", "beta", "gamma"];

#[derive(Clone, Copy, Debug)]
enum Step {
    Register,
    RegisterDraft,
    RegisterCanary,
    Publish,
    Canary,
    Promote,
    RollBack,
    Delist,
}
use Step::*;

const STEPS: [Step; 9] =
    [Register, Register, RegisterDraft, RegisterCanary, Publish, Canary, Promote, RollBack, Delist];

/// One skill. Canaries here take every conversation.
#[derive(Clone, Default)]
struct Model {
    /// The stable version is the last.
    served: Vec<u64>,
    /// A version, and whether it is a canary rather than a draft.
    candidate: Option<(u64, bool)>,
    delisted: bool,
}

impl Model {
    /// `None` if the step is refused.
    fn after(mut self, step: Step, new: u64) -> Option<Self> {
        let canary_runs = self.candidate.is_some_and(|(_, canary)| canary);
        match step {
            Register | RegisterDraft | RegisterCanary if canary_runs && !self.delisted => return None,
            Register => self = Self { served: [self.served, vec![new]].concat(), ..Self::default() },
            RegisterDraft | RegisterCanary => self.candidate = Some((new, matches!(step, RegisterCanary))),
            Publish if self.delisted => self.delisted = false,
            Publish if self.candidate.is_none() && !self.served.is_empty() => {}
            Canary | Promote if self.delisted => return None,
            Publish | Promote => self.served.push(self.candidate.take()?.0),
            Canary => self.candidate.as_mut()?.1 = true,
            RollBack if canary_runs && self.served.is_empty() => self.candidate.as_mut()?.1 = false,
            RollBack if canary_runs => self.candidate = None,
            RollBack if self.served.len() > 1 => self.served.truncate(self.served.len() - 1),
            RollBack => self.candidate.take().filter(|_| !self.served.is_empty()).map(drop)?,
            Delist => self.delisted = self.served.last().map(|_| true)?,
        }
        Some(self)
    }

    fn offered(&self, in_conversation: bool) -> Option<u64> {
        let canary = self.candidate.filter(|&(_, canary)| canary && in_conversation).map(|(version, _)| version);
        canary.or(self.served.last().copied()).filter(|_| !self.delisted)
    }
}

/// A word that only this version has.
fn word(version: u64) -> String {
    version
        .to_string()
        .bytes()
        .map(|digit| char::from(b"bcdfghjkmp"[usize::from(digit - b'0')]))
        .chain("oq".chars())
        .collect()
}

async fn perform(service: &Service, name: &str, step: Step, new: u64) -> Result<()> {
    let admin = Caller::operator();
    let action = match step {
        Publish => Action::Enter(State::Published),
        Canary => Action::Canary(Some(100.0)),
        Promote => Action::Promote,
        RollBack => Action::RollBack(None),
        Delist => Action::Enter(State::Delisted),
        Register | RegisterDraft | RegisterCanary => {
            let skill = Skill {
                name: name.into(),
                version: Version::new(new, 0, 0),
                description: format!("widget {}", word(new)),
                ..Skill::default()
            };
            let (state, canary) = (
                matches!(step, RegisterDraft).then_some(State::Draft),
                matches!(step, RegisterCanary).then_some(100.0),
            );
            let options = SubmitOptions { state, canary, bulk: true, ..SubmitOptions::default() };
            return service
                .registry
                .register(&admin, Submission { skill, files: None, warnings: Vec::new() }, options)
                .await
                .map(drop);
        }
    };
    service.registry.change(&admin, name, action, true).await.map(drop)
}

/// The versions that a query gets, best first.
fn routed(service: &Service, query: String, in_conversation: bool) -> Vec<u64> {
    let conversation_id = in_conversation.then(|| "c".into());
    let request = RouteRequest { min_score: Some(0.0), conversation_id, ..RouteRequest::query(query) };
    let answer = route(&service.catalog.snapshot(), &Caller::operator(), &request).unwrap();
    answer.skills.iter().map(|skill| skill.version.major).collect()
}

fn check(service: &Service, models: &[Model]) {
    for in_conversation in [false, true] {
        let mut expected: Vec<_> = models.iter().filter_map(|model| model.offered(in_conversation)).collect();
        let mut found = routed(service, "widget".into(), in_conversation);
        expected.sort();
        found.sort();
        assert_eq!(found, expected);
        assert!(expected.iter().all(|&version| routed(service, word(version), in_conversation)[0] == version));
    }
    for (name, model) in NAMES.iter().zip(models) {
        let stable = service.registry.get(&Caller::operator(), name).ok().and_then(|skill| skill.summary.stable);
        assert_eq!(stable.map(|version| version.major), model.served.last().copied());
    }
}

async fn start(data: &std::path::Path) -> Service {
    let start = Start { engine: Some(Engine::keywords_only()), ..Start::default() };
    Service::start(Settings { data: data.into(), ..Settings::default() }, start).await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_registry_and_the_index_agree_with_the_model_also_after_a_restart() {
    for seed in 0..6 {
        let (data, mut random) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(seed));
        let service = start(data.path()).await;
        let mut models = NAMES.map(|_| Model::default());
        for new in 1..80 {
            let (which, step) = (random.random_range(0..NAMES.len()), STEPS[random.random_range(0..STEPS.len())]);
            let (expected, outcome) =
                (models[which].clone().after(step, new), perform(&service, NAMES[which], step, new).await);
            assert_eq!(outcome.is_ok(), expected.is_some(), "seed {seed}, step {new}: {step:?} gave {outcome:?}");
            models[which] = expected.unwrap_or(models[which].clone());
            check(&service, &models);
        }
        service.stop().await;
        check(&start(data.path()).await, &models);
    }
}
