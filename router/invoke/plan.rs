//! Plans: a graph of calls in which results feed later arguments, and steps that do not wait on each other run together.

use std::collections::{BTreeSet, HashMap};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::{Invocation, InvokeRequest, Invoker, Status, callable, trace_id, view};
use crate::access::Caller;
use crate::error::{Code, Error, Result};

const MAX_STEPS: usize = 100;
const DEFAULT_CONCURRENCY: usize = 5;
const MAX_CONCURRENCY: usize = 32;

/// The key of an object that stands for an earlier step's result. It is not a syntax within text, so text stays text.
const FROM: &str = "$from";

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    /// At most 100.
    pub steps: Vec<Step>,
    /// How many steps run at once: 5 by default, 32 at most.
    pub concurrency: Option<usize>,
    #[schema(value_type = Object)]
    pub context: Map<String, Value>,
    pub project: Option<String>,
    pub flow: Option<String>,
    pub conversation_id: Option<String>,
    pub trace_id: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub id: String,
    pub skill: String,
    /// Anywhere within them, `{"$from": "STEP.field.0"}` stands for that part of a step's `data`.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub arguments: Value,
    /// Steps to wait for, besides those that the arguments take from.
    #[serde(default)]
    pub after: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PlanOutcome {
    /// `ok` only if every step is.
    pub status: Status,
    /// In the plan's order.
    pub steps: Vec<StepOutcome>,
    pub trace_id: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct StepOutcome {
    pub id: String,
    /// It did not run, because a step that it needs failed or lacks what it takes.
    pub skipped: bool,
    #[serde(flatten)]
    pub invocation: Invocation,
}

impl Invoker {
    /// Runs a plan through `invoke`, which makes each call. An error means that nothing ran.
    pub async fn run_plan<F: Future<Output = Invocation>>(
        &self,
        caller: &Caller,
        plan: Plan,
        invoke: impl Fn(InvokeRequest) -> F,
    ) -> Result<PlanOutcome> {
        let Plan { steps, concurrency, context, project, flow, conversation_id, .. } = plan;
        let trace_id = trace_id(plan.trace_id.as_deref());
        let shared = InvokeRequest {
            context,
            project,
            flow,
            conversation_id,
            trace_id: Some(trace_id.clone()),
            ..Default::default()
        };
        let needs = needs(&steps)?;
        let snapshot = self.catalog.snapshot();
        let view = view(&snapshot, caller, &shared)?;
        for step in &steps {
            callable(view, &step.skill).map_err(|error| error.with("step", &step.id))?;
        }
        let concurrency = concurrency.unwrap_or(DEFAULT_CONCURRENCY).clamp(1, MAX_CONCURRENCY);

        let mut done: HashMap<&str, StepOutcome> = HashMap::new();
        let mut waiting: Vec<_> = steps.iter().zip(&needs).collect();
        let mut running = FuturesUnordered::new();
        loop {
            let free = running.len() < concurrency;
            let ready = waiting.iter().position(|(_, needs)| free && needs.iter().all(|id| done.contains_key(id)));
            if let Some((step, needs)) = ready.map(|at| waiting.remove(at)) {
                match step.request(needs, &done, &shared) {
                    Ok(request) => running.push(futures::future::join(std::future::ready(step), invoke(request))),
                    Err(why) => drop(done.insert(&step.id, step.skipped(why, &trace_id))),
                }
            } else if let Some((step, invocation)) = running.next().await {
                done.insert(&step.id, StepOutcome { id: step.id.clone(), skipped: false, invocation });
            } else {
                break;
            }
        }
        let steps: Vec<_> = steps.iter().filter_map(|step| done.remove(step.id.as_str())).collect();
        let status =
            if steps.iter().all(|step| step.invocation.status == Status::Ok) { Status::Ok } else { Status::Error };
        Ok(PlanOutcome { status, steps, trace_id })
    }
}

impl Step {
    fn request(
        &self,
        needs: &BTreeSet<&str>,
        done: &HashMap<&str, StepOutcome>,
        shared: &InvokeRequest,
    ) -> Result<InvokeRequest> {
        if let Some(failed) = needs.iter().find(|id| done[**id].invocation.status == Status::Error) {
            return Err(Code::Unavailable.error(format!("it was not run, because the step `{failed}` failed")));
        }
        Ok(InvokeRequest {
            skill: Some(self.skill.clone()),
            arguments: filled(&self.arguments, done)?,
            ..shared.clone()
        })
    }

    fn skipped(&self, why: Error, trace_id: &str) -> StepOutcome {
        let invocation = Invocation { status: Status::Error, error: Some(why), ..Invocation::begin(trace_id.into()) };
        StepOutcome { id: self.id.clone(), skipped: true, invocation }
    }
}

/// The steps that each step waits for. It refuses bad references and cycles.
fn needs(steps: &[Step]) -> Result<Vec<BTreeSet<&str>>> {
    let refuse = |message: String| Err(Code::InvalidPlan.error(message));
    if !(1..=MAX_STEPS).contains(&steps.len()) {
        return refuse(format!("a plan has 1 to {MAX_STEPS} steps"));
    }
    let mut ids = BTreeSet::new();
    for Step { id, .. } in steps {
        if id.is_empty() || id.contains('.') || !ids.insert(id.as_str()) {
            return refuse(format!("the step id `{id}` must be unique, not empty, and have no dot"));
        }
    }
    let mut needs = Vec::new();
    for step in steps {
        let mut needed: BTreeSet<_> = step.after.iter().map(String::as_str).collect();
        references(&step.arguments, &mut needed)?;
        if let Some(unknown) = needed.difference(&ids).next() {
            return refuse(format!("the step `{}` refers to `{unknown}`, which is no step", step.id));
        }
        needs.push(needed);
    }
    // Steps leave `ids` once all that they need has; those on or behind a cycle never do.
    while let Some((step, _)) =
        steps.iter().zip(&needs).find(|(step, needs)| ids.contains(&*step.id) && needs.is_disjoint(&ids))
    {
        ids.remove(&*step.id);
    }
    if ids.is_empty() {
        Ok(needs)
    } else {
        refuse(format!("these steps wait on a cycle: {}", Vec::from_iter(ids).join(", ")))
    }
}

fn references<'a>(value: &'a Value, found: &mut BTreeSet<&'a str>) -> Result<()> {
    match value {
        Value::Object(fields) => match fields.get(FROM) {
            Some(Value::String(path)) if fields.len() == 1 => found.extend(path.split('.').next()),
            Some(_) => {
                return Err(Code::InvalidPlan.error(r#"a reference is {"$from": "STEP.field"} and nothing more"#));
            }
            None => fields.values().try_for_each(|inner| references(inner, found))?,
        },
        Value::Array(items) => items.iter().try_for_each(|inner| references(inner, found))?,
        _ => {}
    }
    Ok(())
}

/// `value` with each reference replaced. What a result holds is not searched for references in turn.
fn filled(value: &Value, done: &HashMap<&str, StepOutcome>) -> Result<Value> {
    match (value, value[FROM].as_str()) {
        (_, Some(path)) => {
            let mut keys = path.split('.');
            let data = keys.next().and_then(|id| done.get(id)).map(|step| &step.invocation.data);
            let part = data.and_then(|data| {
                keys.try_fold(data, |part, key| part.get(key).or_else(|| part.get(key.parse::<usize>().ok()?)))
            });
            part.cloned().ok_or_else(|| Code::InvalidArguments.error(format!("`{path}` is not in that step's result")))
        }
        (Value::Object(fields), _) => {
            fields.iter().map(|(key, inner)| Ok((key.clone(), filled(inner, done)?))).collect()
        }
        (Value::Array(items), _) => items.iter().map(|inner| filled(inner, done)).collect(),
        _ => Ok(value.clone()),
    }
}
