//! Logs, traces and metrics.

mod export;
mod metrics;
mod observer;

use std::{io::IsTerminal, sync::Arc, time::Duration};

use opentelemetry::trace::{TraceContextExt, TracerProvider};
use opentelemetry_sdk::trace::SdkTracerProvider;
use serde::Deserialize;
use tracing::{Level, Metadata};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{Layer, filter::filter_fn, fmt, layer::SubscriberExt, util::SubscriberInitExt};

pub use export::Collector;
pub use metrics::Metrics;
use observer::AgentObserver;

use crate::{adapters::models::Api, ports::Observer};

const FLUSH_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Error,
    #[serde(alias = "warning")]
    Warn,
    #[default]
    Info,
    Debug,
}

pub struct TelemetrySettings {
    pub format: LogFormat,
    pub level: LogLevel,
    pub collector: Option<Collector>,
    pub service: String,
    pub with_content: bool,
}

#[derive(Clone)]
pub struct Telemetry {
    pub metrics: Arc<Metrics>,
    provider: Option<SdkTracerProvider>,
    with_content: bool,
}

/// Libraries are left out: they log whole bodies, which may hold secrets.
fn is_ours(metadata: &Metadata) -> bool {
    metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
}

impl Telemetry {
    /// Call it outside the async runtime: the exporter has a blocking client.
    pub fn start(settings: TelemetrySettings) -> anyhow::Result<Self> {
        let level = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG][settings.level as usize];
        let log = fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
        let log = match settings.format {
            LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).boxed(),
            LogFormat::Json => log.json().flatten_event(true).with_span_list(false).boxed(),
        };
        let is_logged = move |what: &Metadata| {
            is_ours(what) && if what.is_span() { what.name() == "turn" } else { *what.level() <= level }
        };
        let provider = settings.collector.map(|collector| export::provider(collector, settings.service)).transpose()?;
        let traces = provider.as_ref().map(|provider| {
            let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("concierge"));
            let layer =
                layer.with_location(false).with_threads(false).with_tracked_inactivity(false).with_target(false);
            layer.with_filter(filter_fn(|what| is_ours(what) && what.is_span()))
        });
        tracing_subscriber::registry().with(log.with_filter(filter_fn(is_logged))).with(traces).try_init()?;
        Ok(Self { metrics: Arc::new(Metrics::default()), provider, with_content: settings.with_content })
    }

    pub fn observer(&self, agent: &str, model: &str, api: Api) -> Arc<dyn Observer> {
        let (agent, model, metrics) = (agent.to_owned(), model.to_owned(), self.metrics.clone());
        Arc::new(AgentObserver {
            agent,
            model,
            provider: if api == Api::Messages { "anthropic" } else { "openai" },
            metrics,
            traces: self.provider.is_some(),
            with_content: self.with_content,
        })
    }

    pub fn flush(&self) {
        if let Some(provider) = &self.provider {
            let _ = provider.shutdown_with_timeout(FLUSH_WAIT);
        }
    }
}

/// The W3C header for the current span, if traces are on.
pub fn trace_parent() -> Option<String> {
    let context = tracing::Span::current().context();
    let span = context.span().span_context().clone();
    span.is_valid().then(|| format!("00-{}-{}-{:02x}", span.trace_id(), span.span_id(), span.trace_flags().to_u8() & 1))
}
