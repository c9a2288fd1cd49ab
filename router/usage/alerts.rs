//! The alert webhook: told once, by one replica, of each figure that has been off for three days running.

use std::sync::Arc;
use std::time::Duration;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;
use skillroute_executor::net::client_for;
use url::Url;

use super::figures::days;
use super::ledger::Period;
use super::report::Review;
use super::tally::{days_before, start_of};
use super::{Finding, Symptom, Usage};
use crate::access::Caller;
use crate::catalog::blocking;
use crate::error::{Code, Context, Result};
use crate::store::Record;

const DAYS_RUNNING: u16 = 3;

/// The pause before the first look, which spares a short command the work, and between tries of the webhook.
const LOOK_EVERY: Duration = Duration::from_secs(300);

/// How long one replica has to deliver an alert before another may. It is well over `PATIENCE`.
const LEASE: SignedDuration = SignedDuration::from_secs(120);
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Serialize)]
struct Alert {
    skill: String,
    team: Option<String>,
    /// As it stood on the last of the days.
    #[serde(flatten)]
    finding: Finding,
}

/// An unbroken run of days on which one figure of one skill was off.
#[derive(Serialize, Deserialize)]
pub(super) struct Episode {
    key: String,
    through: Date,
    /// When a replica set out to deliver the alert. `None` once it is delivered.
    claimed: Option<Timestamp>,
}

impl Record for Episode {
    const KIND: &str = "episode";

    fn key(&self) -> String {
        self.key.clone()
    }

    fn time(&self) -> Timestamp {
        start_of(self.through)
    }
}

impl Alert {
    fn episode(&self, period: &Period, claimed: Option<Timestamp>) -> Episode {
        Episode { key: json!([self.skill, self.finding.kind]).to_string(), through: *period.end(), claimed }
    }
}

impl Usage {
    /// Sends each day's alerts, for good.
    pub async fn watch(self: Arc<Self>, webhook: Url) {
        let mut settled_on = None;
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let today = Some(self.today());
            if settled_on != today {
                let settled = self.alert(&webhook).await.inspect_err(|error| tracing::warn!("alerts wait: {error}"));
                settled_on = today.filter(|_| settled == Ok(true));
            }
        }
    }

    /// Posts the alerts that no replica has delivered or is delivering. It answers whether all are now delivered.
    pub async fn alert(&self, webhook: &Url) -> Result<bool> {
        let today = self.today();
        let period = days_before(today, DAYS_RUNNING)..=days_before(today, 1);
        let (review, days) = (self.review(&Caller::operator(), None, &period).await?, period.clone());
        let (alerts, settled) = self.claim(blocking(move || Ok(review.alerts(&days))).await?, &period).await?;
        if !alerts.is_empty() {
            let posted = post(webhook, &alerts, &period).await.map_err(reqwest::Error::without_url);
            let status = posted.context(Code::Unavailable, "cannot reach `alert_webhook`")?;
            if !status.is_success() {
                return Err(Code::Unavailable.error(format!("`alert_webhook` answered {status}")));
            }
            let delivered: Vec<_> = alerts.iter().map(|alert| alert.episode(&period, None)).collect();
            self.replica.store.save(&delivered).await?;
        }
        Ok(settled)
    }

    /// Those of `alerts` that are this replica's to deliver, and whether no other replica is delivering any.
    async fn claim(&self, alerts: Vec<Alert>, period: &Period) -> Result<(Vec<Alert>, bool)> {
        let (store, now) = (&self.replica.store, self.now());
        let (mut write, mut ours, mut settled) = (store.write().await?, Vec::new(), true);
        for alert in alerts {
            let delivered = alert.episode(period, None);
            let known = store.get::<Episode>(&delivered.key).await?;
            match known.filter(|known| known.through >= days_before(*period.start(), 1)).map(|known| known.claimed) {
                Some(None) => write.put(&delivered).await?,
                Some(Some(claimed)) if now.duration_since(claimed) < LEASE => settled = false,
                _ => {
                    write.put(&alert.episode(period, Some(now))).await?;
                    ours.push(alert);
                }
            }
        }
        write.commit().await?;
        Ok((ours, settled))
    }
}

impl Review {
    /// The findings that hold on each day of `period`.
    fn alerts(&self, period: &Period) -> Vec<Alert> {
        let mut alerts = Vec::new();
        for skill in self.ledger.skills.keys() {
            let mut rows: Vec<_> = days(period).map(|day| self.row(skill, &(day..=day))).collect();
            let Some(last) = rows.pop() else { continue };
            let lasting = |kind| rows.iter().all(|row| row.findings.iter().any(|finding| finding.kind == kind));
            let findings = last.findings.into_iter().filter(|it| it.kind != Symptom::Abandoned && lasting(it.kind));
            alerts.extend(findings.map(|finding| Alert { skill: skill.clone(), team: last.team.clone(), finding }));
        }
        alerts
    }
}

async fn post(webhook: &Url, alerts: &[Alert], period: &Period) -> reqwest::Result<reqwest::StatusCode> {
    let lines =
        alerts.iter().map(|it| format!("\n{}: {}. Likely cause: {}.", it.skill, it.finding.message, it.finding.cause));
    // Chat services show `text`.
    let text = format!("skillroute: off for {DAYS_RUNNING} days running{}", lines.collect::<String>());
    let body = json!({"text": text, "from": period.start(), "to": period.end(), "alerts": alerts});
    let http = client_for(Some(webhook)).redirect(reqwest::redirect::Policy::none()).timeout(PATIENCE).build()?;
    Ok(http.post(webhook.clone()).json(&body).send().await?.status())
}
