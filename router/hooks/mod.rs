//! Extension points: before and after a call, on registration and on delisting. A hook can rewrite, veto or answer.

mod external;

use std::sync::Arc;

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::external::External;
use crate::access::Caller;
use crate::error::{Code, Error, Result};
use crate::settings::Settings;
pub use crate::settings::invoke::Moment;

/// What a hook is asked about.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub event: Moment,
    pub skill: String,
    pub caller: Caller,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// A registration that will not be published.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// As the hooks before this one left it.
    #[serde(flatten)]
    pub subject: Subject,
}

/// What a hook may rewrite. Each moment has only some of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Subject {
    /// Of a call. Rewritten before it, they are validated again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// A call's result. Set before the call, it is the answer and the skill does not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// Of a registration. Rewritten, it is what gets checked and published.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Value>,
}

/// A hook's answer. The default lets everything go on.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Verdict {
    /// Stops it, for this reason.
    pub veto: Option<String>,
    /// With `veto`: seconds after which to try again, which makes it a 429.
    pub retry_after: Option<u32>,
    pub arguments: Option<Value>,
    pub data: Option<Value>,
    pub manifest: Option<Value>,
}

pub trait Hook: Send + Sync {
    /// Whether to be asked about this skill at this moment.
    fn wants(&self, moment: Moment, skill: &str) -> bool;

    /// An error stops what was being done.
    fn judge<'a>(&'a self, event: &'a Event) -> BoxFuture<'a, Result<Verdict>>;
}

/// Every hook, in the order in which they are asked.
#[derive(Clone, Default)]
pub struct Hooks(Arc<[Arc<dyn Hook>]>);

impl Event {
    pub fn new(event: Moment, skill: &str, caller: &Caller, subject: Subject) -> Self {
        Self {
            event,
            skill: skill.into(),
            caller: caller.clone(),
            project: None,
            trace_id: None,
            error: None,
            dry_run: false,
            subject,
        }
    }
}

impl Hooks {
    /// The config file's hooks, and then `own`.
    pub fn new(settings: &Arc<Settings>, own: Vec<Arc<dyn Hook>>) -> Result<Self> {
        let configured =
            settings.hooks.iter().map(|hook| Ok(Arc::new(External::new(hook, settings)?) as Arc<dyn Hook>));
        Ok(Self(configured.chain(own.into_iter().map(Ok)).collect::<Result<_>>()?))
    }

    /// The subject as the hooks leave it, or `None` if none wants to be asked. `event` is only made for one that does.
    pub async fn ask(&self, moment: Moment, skill: &str, event: impl FnOnce() -> Event) -> Result<Option<Subject>> {
        let asked: Vec<_> = self.0.iter().filter(|hook| hook.wants(moment, skill)).cloned().collect();
        if asked.is_empty() {
            return Ok(None);
        }
        let mut event = event();
        for hook in asked {
            let Verdict { veto, retry_after, arguments, data, manifest } = hook.judge(&event).await?;
            match (veto, retry_after) {
                (Some(why), Some(seconds)) => return Err(Code::Overloaded.error(why).with("retry_after", seconds)),
                (Some(why), None) => return Err(Code::Vetoed.error(why)),
                (None, _) => {}
            }
            let old = event.subject;
            event.subject = Subject {
                arguments: arguments.or(old.arguments),
                data: data.or(old.data),
                manifest: manifest.or(old.manifest),
            };
        }
        Ok(Some(event.subject))
    }
}
