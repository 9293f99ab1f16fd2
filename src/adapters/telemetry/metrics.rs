//! Prometheus metrics. No label holds anything that a user or a model chose.

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

pub type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    pub(super) turns: Family<Labels, Counter>,
    pub(super) turn_seconds: Family<Labels, Histogram>,
    pub(super) turns_in_flight: Family<Labels, Gauge>,
    pub(super) model_calls: Family<Labels, Counter>,
    pub(super) model_tokens: Family<Labels, Counter>,
    pub(super) calls: Family<Labels, Counter>,
    refusals: Family<Labels, Counter>,
    tasks: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("concierge");
        macro_rules! registered {
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                registry.register($name, $help, metric.clone());
                metric
            }};
        }
        let histograms =
            Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(exponential_buckets(0.01, 2.0, 17)));
        Self {
            turns: registered!("turns", "Turns that ended", Family::<Labels, Counter>::default()),
            turn_seconds: registered!("turn_seconds", "From a request's arrival to its answer", histograms),
            turns_in_flight: registered!(
                "turns_in_flight",
                "Turns that are running",
                Family::<Labels, Gauge>::default()
            ),
            model_calls: registered!("model_calls", "Attempts to call the model", Family::<Labels, Counter>::default()),
            model_tokens: registered!(
                "model_tokens",
                "Tokens that the model reported",
                Family::<Labels, Counter>::default()
            ),
            calls: registered!("calls", "Calls to agents and tools", Family::<Labels, Counter>::default()),
            refusals: registered!(
                "refusals",
                "Requests answered with an HTTP error",
                Family::<Labels, Counter>::default()
            ),
            tasks: registered!("tasks", "Async tasks that are alive", Gauge::default()),
            registry,
        }
    }
}

impl Metrics {
    pub fn count_refusal(&self, agent: &str, status: u16) {
        self.refusals.get_or_create(&vec![("agent", agent.to_owned()), ("status", status.to_string())]).inc();
    }

    pub fn render(&self, tasks: usize) -> String {
        self.tasks.set(tasks.try_into().unwrap_or(i64::MAX));
        let mut text = String::new();
        let _ = encode(&mut text, &self.registry);
        text
    }
}
