//! The variables for logs and traces.

use std::io::IsTerminal;

use anyhow::{Result, bail};

use super::env::Env;
use crate::adapters::telemetry::{Collector, LogFormat, LogLevel, TelemetrySettings};

pub fn telemetry(env: &Env, usual_level: LogLevel) -> Result<TelemetrySettings> {
    let has_otlp = env.url("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")?.or(env.url("OTEL_EXPORTER_OTLP_ENDPOINT")?).is_some();
    let langfuse = env.url("LANGFUSE_BASE_URL")?.or(env.url("LANGFUSE_HOST")?);
    let is_off = env.is_on("OTEL_SDK_DISABLED")?;
    let collector = match (langfuse, env.text("LANGFUSE_PUBLIC_KEY")?, env.secret("LANGFUSE_SECRET_KEY")?) {
        _ if is_off => None,
        // The exporter would send one collector's headers to the other.
        (Some(_), Some(_), Some(_)) if has_otlp => {
            bail!("traces go to one place: unset the LANGFUSE_ variables or the OTEL_EXPORTER_OTLP_ endpoint")
        }
        (Some(host), Some(public_key), Some(secret_key)) => {
            Some(Collector::Langfuse { host, public_key: public_key.to_owned(), secret_key })
        }
        _ => has_otlp.then_some(Collector::Otlp),
    };
    Ok(TelemetrySettings {
        format: env.choice("LOG_FORMAT")?.unwrap_or(if std::io::stderr().is_terminal() {
            LogFormat::Text
        } else {
            LogFormat::Json
        }),
        level: env.choice("LOG_LEVEL")?.unwrap_or(usual_level),
        collector,
        service: env.text("OTEL_SERVICE_NAME")?.unwrap_or("concierge").to_owned(),
        with_content: env.switch("TRACE_CONTENT")?.unwrap_or(true),
    })
}
