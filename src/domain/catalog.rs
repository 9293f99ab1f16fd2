//! The tools on offer in one turn, each with its gate.

use std::{fmt, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    call::{Job, MemoryOperation},
    content::value_tokens,
    ids::AgentRef,
    text::{clip, estimate_tokens, fold},
};

pub const ASK_USER: &str = "ask_user";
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
    AskUser,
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
    /// Adds a tool under a name that is still free. Returns false for an agent whose name is taken.
    pub fn add(&mut self, mut spec: ToolSpec) -> bool {
        // A tool that may not be called must not push aside one that may.
        self.tools.retain(|tool| !(matches!(tool.target, Target::Forbidden) && tool.name == spec.name));
        if self.find(&spec.name).is_some() {
            let Target::Tool { server, .. } = &spec.target else { return false };
            let prefixed = tool_name(&format!("{server}__{}", spec.name));
            let numbered = (2..).map(|count| format!("{}_{count}", clip(&prefixed, 58)));
            let mut names = std::iter::once(prefixed.clone()).chain(numbered);
            spec.name = names.find(|name| self.find(name).is_none()).unwrap_or_default();
        }
        self.tools.push(Arc::new(spec));
        true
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
        self.tools.iter().filter(|tool| !matches!(tool.target, Target::Forbidden))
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
        Self { name, description, keywords: String::new(), parameters, target, preview: None, acts_unasked: false }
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
            assert!(catalog.add(search_on(server)));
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
