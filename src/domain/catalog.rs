//! The tools on offer in one turn, each with its gate.

use std::{
    collections::HashSet,
    fmt,
    sync::{Arc, OnceLock},
};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    call::{Job, MemoryOperation},
    content::value_tokens,
    ids::AgentRef,
    long_text::READ_RESULT,
    memory::terms::terms,
    text::{clip, estimate_tokens, fold},
};

pub const ASK_USER: &str = "ask_user";
pub const SEARCH_TOOLS: &str = "search_tools";
/// For its name and the JSON around it.
const TOKENS_PER_TOOL: usize = 20;

/// Says what is wrong with a call's arguments.
pub type ArgumentCheck = Arc<dyn Fn(&Value) -> Result<(), String> + Send + Sync>;

#[derive(Clone)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// For finding it by a user's words. No language model reads them.
    pub keywords: String,
    pub parameters: Value,
    pub target: Target,
    pub preview: Option<Preview>,
    /// An agent that relays its cards, but whose own rules may let it write with none.
    pub acts_unasked: bool,
    pub offer: Offer,
    /// Filled by the first search.
    pub terms: OnceLock<String>,
}

/// When the model is shown a tool. It may call it at any time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Offer {
    #[default]
    Always,
    /// Once a result has named it.
    WhenNamed,
    /// It stands for the tools of a server that the user has not signed in to.
    ForLockedTools,
}

/// A read-only tool of the same server, which takes the same arguments and says what a call would do, or why it cannot.
#[derive(Clone)]
pub struct Preview {
    pub tool: String,
    pub takes_language: bool,
}

#[derive(Clone)]
pub enum Target {
    /// `relays` is set when its card has the approval extension.
    Agent {
        agent: AgentRef,
        gate: AgentGate,
        relays: bool,
        shares_message: bool,
    },
    /// The adapter fills the `hidden` argument, whatever the model wrote there.
    Tool {
        server: String,
        tool: String,
        gated: bool,
        read_only: bool,
        hidden: Option<String>,
        check: ArgumentCheck,
    },
    /// Listed by its server but left out of `allow`.
    Forbidden,
    Memory(MemoryOperation),
    /// Another call, to be sent at a time.
    Later,
    AskUser,
    SearchTools,
    ReadResult,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentGate {
    #[default]
    Declared,
    Always,
    Never,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolGate {
    #[default]
    Writes,
    Always,
    Never,
}

impl ToolGate {
    pub fn gates(self, read_only: bool) -> bool {
        match self {
            Self::Writes => !read_only,
            Self::Always => true,
            Self::Never => false,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Catalog {
    pub tools: Vec<Arc<ToolSpec>>,
    /// The agents and servers that are down.
    pub unreachable: Vec<String>,
}

impl Catalog {
    /// Adds each under a name that is still free. Returns how many agents were left out because theirs was taken.
    pub fn add(&mut self, specs: impl IntoIterator<Item = Arc<ToolSpec>>) -> usize {
        let is_forbidden = |tool: &ToolSpec| matches!(tool.target, Target::Forbidden);
        let mut taken: HashSet<_> = self.callable().map(|tool| tool.name.clone()).collect();
        let mut left_out = 0;
        for mut spec in specs {
            if taken.contains(&spec.name) {
                let Target::Tool { server, .. } = &spec.target else {
                    left_out += 1;
                    continue;
                };
                let prefixed = tool_name(&format!("{server}__{}", spec.name));
                let numbered = (2..).map(|count| format!("{}_{count}", clip(&prefixed, 58)));
                let mut names = std::iter::once(prefixed.clone()).chain(numbered);
                Arc::make_mut(&mut spec).name = names.find(|name| !taken.contains(name)).unwrap_or_default();
            }
            taken.extend((!is_forbidden(&spec)).then(|| spec.name.clone()));
            self.tools.push(spec);
        }
        // A tool that may not be called must not push aside one that may.
        self.tools.retain(|tool| !(is_forbidden(tool) && taken.contains(&tool.name)));
        left_out
    }

    pub fn find(&self, name: &str) -> Option<&ToolSpec> {
        self.tools.iter().map(Arc::as_ref).find(|tool| tool.name == name)
    }

    /// Also accepts a name with or without its gateway prefix, if only one tool fits.
    pub fn resolve(&self, name: &str) -> Option<&ToolSpec> {
        let mut alike = self
            .tools
            .iter()
            .map(Arc::as_ref)
            .filter(|tool| bare_name(&tool.name) == name || tool.name == bare_name(name));
        self.find(name).or_else(|| alike.next().filter(|_| alike.next().is_none()))
    }

    /// What `job` would reach now, if that is still on offer.
    pub fn spec_of(&self, job: &Job) -> Option<&ToolSpec> {
        self.tools.iter().map(Arc::as_ref).find(|spec| match (&spec.target, job) {
            (Target::Tool { server, tool, .. }, Job::Tool { server: to, tool: named, .. }) => {
                (server, tool) == (to, named)
            }
            (Target::Agent { agent, .. }, _) => job.agent() == Some(agent),
            (Target::Memory(offered), Job::Memory { operation, .. }) => offered == operation,
            _ => false,
        })
    }

    pub fn offered(&self) -> impl Iterator<Item = &Arc<ToolSpec>> {
        self.callable().filter(|tool| tool.offer != Offer::WhenNamed)
    }

    pub fn callable(&self) -> impl Iterator<Item = &Arc<ToolSpec>> {
        self.tools.iter().filter(|tool| !matches!(tool.target, Target::Forbidden))
    }

    pub fn has_locked_tools(&self) -> bool {
        self.tools.iter().any(|tool| tool.offer == Offer::ForLockedTools)
    }

    /// For a name that is unknown because the user's sign-in has lapsed, or never was.
    pub fn for_locked_tools(&self) -> Option<&ToolSpec> {
        let mut all = self.tools.iter().filter(|tool| tool.offer == Offer::ForLockedTools);
        all.next().filter(|_| all.next().is_none()).map(Arc::as_ref)
    }
}

/// A gateway may list `stock_quote` as `stock__stock_quote`.
pub fn bare_name(tool: &str) -> &str {
    tool.split_once("__").map_or(tool, |(_, bare)| bare)
}

/// The nearest name that every model accepts.
pub fn tool_name(raw: &str) -> String {
    let raw = if raw.is_ascii() { raw.trim().to_owned() } else { fold(raw.trim()) };
    let safe = |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
    raw.chars().map(safe).take(64).collect()
}

impl fmt::Debug for ToolSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl ToolSpec {
    pub fn new(name: &str, description: &str, parameters: Value, target: Target) -> Self {
        let (name, description) = (name.into(), description.into());
        let (keywords, preview, acts_unasked, offer, terms) = Default::default();
        Self { name, description, keywords, parameters, target, preview, acts_unasked, offer, terms }
    }

    /// The names of the arguments that every call must have.
    pub fn required(&self) -> impl Iterator<Item = &str> {
        self.parameters["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// As a search compares them. The name counts twice, and `getWeather` is two words.
    pub fn terms(&self) -> &str {
        self.terms.get_or_init(|| {
            let spaced = |letter: char| if letter.is_uppercase() { format!(" {letter}") } else { letter.to_string() };
            let name: String = self.name.chars().map(spaced).collect();
            terms(&format!("{} {name} {} {}", self.name, self.description, self.keywords)).join(" ")
        })
    }

    pub fn tokens(&self) -> usize {
        TOKENS_PER_TOOL + estimate_tokens(&self.description) + 3 * value_tokens(&self.parameters) / 2
    }

    pub fn agent(agent: AgentRef, description: &str, gate: AgentGate, relays: bool, shares_message: bool) -> Self {
        let mut parameters =
            one_text("request", "A request that stands alone, with every detail, in the user's language.");
        if gate == AgentGate::Declared && !relays {
            parameters["properties"]["changes_something"] = json!({
                "type": "boolean",
                "description": "True if the request creates, changes or cancels anything. The user is then asked first.",
            });
            parameters["required"] = json!(["request", "changes_something"]);
        }
        Self::new(&agent.name.clone(), description, parameters, Target::Agent { agent, gate, relays, shares_message })
    }

    /// An agent's, once the conversation has files. Other tools stay as they are.
    pub fn taking_files(self: Arc<Self>) -> Arc<Self> {
        if !matches!(self.target, Target::Agent { .. }) {
            return self;
        }
        let mut spec = Arc::unwrap_or_clone(self);
        spec.parameters["properties"]["files"] = json!({ "type": "array", "items": { "type": "string" }, "description": "The ids of the files that it needs, if any." });
        spec.into()
    }

    pub fn memory(operation: MemoryOperation) -> Self {
        let (name, argument) = operation.signature();
        let (description, hint) = match operation {
            MemoryOperation::Remember => (
                "Saves a lasting fact that the user stated about themselves.",
                "One full sentence, at most 500 characters.",
            ),
            MemoryOperation::Recall => ("Searches what is remembered about the user.", "A few words on the topic."),
            MemoryOperation::Forget => {
                ("Deletes a remembered fact when the user asks for that.", "The fact, as it was recalled.")
            }
        };
        Self::new(name, description, one_text(argument, hint), Target::Memory(operation))
    }

    pub fn ask_user() -> Self {
        let description = "Asks for a detail that the user has not given.";
        Self::new(ASK_USER, description, one_text("question", "One question, in the user's language."), Target::AskUser)
    }

    pub fn search_tools() -> Self {
        let description =
            "Finds more tools. Only some are listed here, so search before you say that you cannot do something.";
        Self::new(
            SEARCH_TOOLS,
            description,
            one_text("query", "A few words on what the tool should do."),
            Target::SearchTools,
        )
    }

    pub fn read_result() -> Self {
        let properties = json!({
            "query": { "type": "string", "description": "Words to look for in the whole result." },
            "offset": { "type": "integer", "description": "Without a query: the character to read on from." },
            "id": { "type": "string", "description": "Of the cut result or the file. Leave it out for the latest." },
        });
        let description = "Searches a result or a file that was truncated, or reads on in it.";
        Self::new(READ_RESULT, description, json!({ "type": "object", "properties": properties }), Target::ReadResult)
    }

    /// Those of the engine that no catalog holds, so that a server's tool keeps such a name.
    pub fn look_up(name: &str) -> Option<Self> {
        match name {
            SEARCH_TOOLS => Some(Self::search_tools()),
            READ_RESULT => Some(Self::read_result()),
            _ => None,
        }
    }
}

fn one_text(name: &str, description: &str) -> Value {
    json!({ "type": "object", "properties": { name: { "type": "string", "description": description } }, "required": [name] })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search_on(server: &str) -> ToolSpec {
        let check = Arc::new(|_: &Value| Ok(()));
        let target = Target::Tool {
            server: server.into(),
            tool: "search".into(),
            gated: false,
            read_only: true,
            hidden: None,
            check,
        };
        ToolSpec::new("search", "", json!({}), target)
    }

    #[test]
    fn clashing_tools_all_stay_on_offer() {
        let mut catalog = Catalog::default();
        for server in ["a", "b", "b"] {
            assert_eq!(catalog.add([search_on(server).into()]), 0);
        }
        let names: Vec<_> = catalog.offered().map(|tool| tool.name.as_str()).collect();
        assert_eq!(names, ["search", "b__search", "b__search_2"]);
    }

    #[test]
    fn card_names_become_tool_names() {
        assert_eq!(tool_name("Quán Ngon/bot"), "quan_ngon_bot");
        assert_eq!(tool_name(&"a".repeat(80)).len(), 64);
    }
}
