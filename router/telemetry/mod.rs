//! Logs, traces and metrics. None of them ever holds a request's text, a skill's arguments or a secret.

mod otlp;
pub mod prometheus;
pub mod trace;

use std::ffi::OsString;
use std::io::IsTerminal;

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::filter::{FilterExt, LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

use crate::error::{Code, Context, Result};
use crate::settings::LOG_VARIABLE;

/// The environment variable that asks for `json` logs in place of `text`.
const FORMAT_VARIABLE: &str = "SKILLROUTE_LOG_FORMAT";

/// Sends the last spans when it is dropped.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    /// Logs to standard error, and exports traces if the `OTEL_` variables ask for that. Call it outside any runtime.
    pub fn start() -> Result<Self> {
        let logs = tracing_subscriber::fmt::layer().with_target(false).with_writer(std::io::stderr);
        let logs = match variable(FORMAT_VARIABLE).as_deref() {
            None | Some("text") => logs.with_ansi(std::io::stderr().is_terminal()).boxed(),
            Some("json") => logs.json().flatten_event(true).with_span_list(false).boxed(),
            Some(_) => return Err(Code::InvalidSettings.error(format!("{FORMAT_VARIABLE} is `text` or `json`"))),
        };
        let wanted = variable(LOG_VARIABLE).unwrap_or_else(|| "warn,skillroute=info".into());
        let wanted = EnvFilter::try_new(wanted).context(Code::InvalidSettings, LOG_VARIABLE)?;
        // In their detail libraries print the messages and text that pass through them, and rmcp does in its warnings.
        let ours = |level| Targets::new().with_target("skillroute", level);
        let discreet = ours(Level::TRACE).with_target("rmcp", LevelFilter::ERROR).with_default(Level::WARN);
        let discreet = discreet.with_target(trace::SPANS, LevelFilter::OFF);

        // A mistake in variables that a whole cluster shares must not stop the router.
        let (provider, problem) = otlp::provider().map_or_else(|problem| (None, Some(problem)), |it| (it, None));
        let traces = provider.as_ref().map(|provider| {
            let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("skillroute"));
            layer.with_location(false).with_threads(false).with_filter(ours(Level::INFO))
        });
        let subscriber = tracing_subscriber::registry().with(logs.with_filter(discreet.and(wanted))).with(traces);
        subscriber.try_init().context(Code::Internal, "cannot start logging")?;
        problem.inspect(|problem| tracing::warn!("traces are not exported: {problem}"));
        Ok(Self(provider))
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        // A failed export has been logged.
        let _ = self.0.as_ref().map(SdkTracerProvider::shutdown);
    }
}

/// What a child of ours needs in order to log and trace as this process does.
pub fn variables() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(|(name, _)| name == FORMAT_VARIABLE || name.to_string_lossy().starts_with("OTEL_"))
}

/// In lower case. An empty one is not set.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty())
}
