//! Findings and alerts, over days that the tests turn themselves. The service runs in this process for that.

use std::sync::Arc;

use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::json;
use skillroute::access::Caller;
use skillroute::error::{Code, Result};
use skillroute::invoke::Run;
use skillroute::route::RouteRequest;
use skillroute::service::{Service, Start};
use skillroute::settings::Settings;
use skillroute::usage::{Clock, Finding, Symptom, UsageQuery};
use skillroute_index::Engine;

use crate::rig::{Endpoint, Site, skill};

/// Two replicas with the skills `weather` and `payroll`, and one clock.
struct Fleet {
    replicas: [Service; 2],
    now: Arc<Mutex<Timestamp>>,
    runtime: tokio::runtime::Runtime,
    _site: Site,
}

impl Fleet {
    fn new() -> Self {
        let (site, runtime) = (Site::new(), tokio::runtime::Runtime::new().unwrap());
        for name in ["weather", "payroll"] {
            site.write(&format!("skills/{name}/skill.yaml"), skill(name).to_string());
        }
        // Noon, so that a few minutes more stay in the same day.
        let noon = Timestamp::from_second(Timestamp::now().as_second() / 86_400 * 86_400 + 43_200).unwrap();
        let now = Arc::new(Mutex::new(noon));
        let replicas = [now.clone(), now.clone()].map(|now| {
            let (data, database, skills) = (site.path("data"), site.database.clone(), vec![site.path("skills")]);
            let (engine, clock) = (Some(Engine::keywords_only()), Clock(Arc::new(move || *now.lock())));
            let settings = Settings { data, database, skills, ..Settings::default() };
            runtime.block_on(Service::start(settings, Start { engine, clock, ..Start::default() })).unwrap()
        });
        Self { replicas, now, runtime, _site: site }
    }

    fn pass(&self, time: SignedDuration) {
        self.replicas.iter().for_each(|replica| self.runtime.block_on(replica.usage.flush()).unwrap());
        *self.now.lock() += time;
    }

    fn pass_days(&self, days: i64) {
        self.pass(SignedDuration::from_hours(24 * days));
    }

    fn offer(&self, name: &str, times: usize) {
        for replica in self.replicas.iter().cycle().take(times) {
            let route = self.runtime.block_on(replica.route(Caller::operator(), RouteRequest::query(name))).unwrap();
            assert_eq!(route.skills[0].name, name);
        }
    }

    fn call(&self, name: &str, times: usize, duration_ms: f64, error: Option<Code>) {
        let (version, faulted) = ("1.0.0".parse().unwrap(), error.is_some());
        let runs = [Run { skill: name.into(), version, attempts: 1, duration_ms, error, faulted }];
        self.replicas.iter().cycle().take(times).for_each(|it| it.usage.count_runs(&it.catalog.snapshot(), &runs));
    }

    fn findings(&self, name: &str) -> Vec<Finding> {
        self.pass_days(0);
        let report = self.runtime.block_on(self.replicas[0].usage.report(&Caller::operator(), &UsageQuery::default()));
        report.unwrap().skills.into_iter().find(|row| row.name == name).unwrap().findings
    }

    #[track_caller]
    fn assert_found(&self, name: &str, kind: Symptom, cause: &str) {
        let found = self.findings(name);
        assert!(matches!(&found[..], [only] if only.kind == kind && only.cause.contains(cause)), "{found:#?}");
    }

    /// Both replicas look at once.
    fn alert(&self, webhook: &Endpoint) -> Vec<Result<bool>> {
        let url = webhook.url.parse().unwrap();
        self.runtime.block_on(futures::future::join_all(self.replicas.iter().map(|it| it.usage.alert(&url))))
    }

    fn day_of_calls(&self, failures: usize) {
        self.call("weather", 20, 10.0, None);
        self.call("weather", failures, 10.0, Some(Code::Unavailable));
        self.pass_days(1);
    }
}

#[test]
fn success_under_95_percent_and_p99_over_five_seconds_are_found() {
    let fleet = Fleet::new();
    fleet.call("weather", 95, 10.0, None);
    fleet.call("weather", 5, 10.0, Some(Code::Timeout));
    fleet.call("payroll", 99, 4999.0, None);
    fleet.call("payroll", 1, 9000.0, None);
    assert!(fleet.findings("weather").is_empty() && fleet.findings("payroll").is_empty());
    fleet.call("weather", 1, 10.0, Some(Code::Timeout));
    fleet.call("payroll", 1, 5001.0, None);
    fleet.assert_found("weather", Symptom::LowSuccess, "times out");
    fleet.assert_found("payroll", Symptom::Slow, "most calls are slow");
}

#[test]
fn a_skill_that_is_offered_and_never_used_is_found() {
    let fleet = Fleet::new();
    fleet.offer("weather", 12);
    fleet.assert_found("weather", Symptom::OfferedNeverUsed, "no use of any skill is reported");
    fleet.call("payroll", 1, 10.0, None);
    fleet.assert_found("weather", Symptom::OfferedNeverUsed, "narrow it");
    fleet.call("weather", 1, 10.0, None);
    assert!(fleet.findings("weather").is_empty());
}

#[test]
fn a_skill_falls_silent_is_abandoned_and_at_last_its_figures_expire() {
    let fleet = Fleet::new();
    fleet.pass_days(2);
    fleet.call("weather", 30, 10.0, None);
    fleet.call("payroll", 2, 10.0, None);
    fleet.pass_days(1);
    assert!(fleet.findings("weather").is_empty());
    fleet.pass_days(1);
    fleet.assert_found("weather", Symptom::CallsFellToZero, "no routes came in");
    fleet.offer("payroll", 1);
    fleet.assert_found("weather", Symptom::CallsFellToZero, "no longer offered");
    fleet.offer("weather", 1);
    fleet.assert_found("weather", Symptom::CallsFellToZero, "still offered");
    assert!(fleet.findings("payroll").is_empty());

    fleet.pass_days(60);
    fleet.offer("payroll", 1);
    fleet.pass_days(33);
    fleet.call("payroll", 1, 10.0, None);
    fleet.assert_found("weather", Symptom::Abandoned, "delist");
    assert!(fleet.findings("payroll").is_empty());

    let usage = &fleet.replicas[0].usage;
    fleet.runtime.block_on(usage.expire()).unwrap();
    fleet.pass_days(-40);
    let query = UsageQuery { days: Some(92), ..UsageQuery::default() };
    let kept = fleet.runtime.block_on(usage.daily(&Caller::operator(), &query)).unwrap();
    assert!(kept.skills.iter().map(|skill| &skill.name).eq(["payroll"]), "{kept:#?}");
}

#[test]
fn three_bad_days_running_fire_one_alert_among_replicas() {
    let (fleet, webhook) = (Fleet::new(), Endpoint::echo());
    let alerts_after = |failures| {
        fleet.day_of_calls(failures);
        assert!(fleet.alert(&webhook).contains(&Ok(true)));
        webhook.seen().len()
    };
    assert_eq!([5, 5, 0, 5, 5, 5, 5, 5, 0, 5, 5, 5].map(alerts_after), [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 2]);
    let body = &webhook.seen()[0]["body"];
    assert_eq!((&body["alerts"][0]["skill"], &body["alerts"][0]["kind"]), (&json!("weather"), &json!("low_success")));
    assert!(body["text"].as_str().unwrap().contains("weather: success is 80.0%"), "{body}");
}

#[test]
fn an_alert_that_was_not_taken_is_sent_again() {
    let fleet = Fleet::new();
    let webhook = Endpoint::new(|n, _| if n == 0 { StatusCode::BAD_GATEWAY } else { StatusCode::OK });
    (0..3).for_each(|_| fleet.day_of_calls(5));
    assert!(!fleet.alert(&webhook).contains(&Ok(true)));
    fleet.pass(SignedDuration::from_mins(5));
    fleet.alert(&webhook);
    assert_eq!((fleet.alert(&webhook), webhook.seen().len()), (vec![Ok(true), Ok(true)], 2));
}
