//! Sending spans. A thread of its own does it from a bounded queue, so a dead collector costs a turn nothing.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use opentelemetry_otlp::{WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

pub enum Collector {
    /// The exporter reads the standard variables itself.
    Otlp,
    Langfuse {
        host: Url,
        public_key: String,
        secret_key: SecretString,
    },
}

pub fn provider(collector: Collector, service: String) -> anyhow::Result<SdkTracerProvider> {
    let mut exporter = opentelemetry_otlp::SpanExporter::builder().with_http();
    if let Collector::Langfuse { host, public_key, secret_key } = collector {
        let login = BASE64_STANDARD.encode(format!("{public_key}:{}", secret_key.expose_secret()));
        let headers = [("Authorization", format!("Basic {login}")), ("x-langfuse-ingestion-version", "4".to_owned())];
        exporter = exporter
            .with_endpoint(format!("{}/api/public/otel/v1/traces", host.as_str().trim_end_matches('/')))
            .with_headers(HashMap::from(headers.map(|(name, value)| (name.to_owned(), value))));
    }
    let resource = Resource::builder().with_service_name(service).build();
    Ok(SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(Complaining(exporter.build()?)).build())
}

#[derive(Debug)]
struct Complaining(opentelemetry_otlp::SpanExporter);

impl SpanExporter for Complaining {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        // The error is left out: it may quote the collector's answer, and that our key.
        let advice = "check the collector's address and credentials";
        self.0.export(batch).await.inspect_err(|_| tracing::warn!("cannot export traces; {advice}"))
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}
