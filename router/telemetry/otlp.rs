//! Exporting spans over OTLP/HTTP, as OpenTelemetry's standard variables say.

use std::sync::atomic::{AtomicBool, Ordering};

use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::resource::EnvResourceDetector;
use opentelemetry_sdk::resource::ResourceDetector;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};

use super::variable;
use crate::error::{Code, Context, Result};

/// `None` unless the environment names an endpoint or the exporter: by default nothing is sent anywhere.
pub(super) fn provider() -> Result<Option<SdkTracerProvider>> {
    let setting = |name| {
        variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or(variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let asked = match variable("OTEL_TRACES_EXPORTER") {
        Some(exporters) => exporters.split(',').any(|exporter| exporter.trim() == "otlp"),
        None => setting("ENDPOINT").is_some(),
    };
    if !asked || variable("OTEL_SDK_DISABLED").as_deref() == Some("true") {
        return Ok(None);
    }
    if let Some(protocol) = setting("PROTOCOL").filter(|protocol| protocol != "http/protobuf") {
        let message = format!("OTEL_EXPORTER_OTLP_PROTOCOL is `{protocol}`, and skillroute speaks `http/protobuf`");
        return Err(Code::InvalidSettings.error(message));
    }
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build();
    let exporter = exporter.context(Code::InvalidSettings, "the OTEL_ variables")?;
    let provider = SdkTracerProvider::builder().with_batch_exporter(Watched { exporter, failing: false.into() });
    Ok(Some(provider.with_resource(resource()).build()))
}

fn resource() -> Resource {
    let named = variable("OTEL_SERVICE_NAME").is_some()
        || EnvResourceDetector::new().detect().get(&"service.name".into()).is_some();
    if named { Resource::builder() } else { Resource::builder().with_service_name("skillroute") }.build()
}

/// Says so when exports begin to fail, which the SDK keeps to itself.
#[derive(Debug)]
struct Watched {
    exporter: opentelemetry_otlp::SpanExporter,
    failing: AtomicBool,
}

impl SpanExporter for Watched {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let outcome = self.exporter.export(batch).await;
        // The error itself can quote the endpoint, and with it a credential.
        if !self.failing.swap(outcome.is_err(), Ordering::Relaxed) && outcome.is_err() {
            tracing::warn!("spans are being lost: the collector at OTEL_EXPORTER_OTLP_ENDPOINT does not take them");
        }
        outcome
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
