//! Which tools an agent is offered, and which of them need a yes.

use std::sync::Arc;

use crate::{
    domain::{
        call::MemoryOperation,
        catalog::{Preview, Target, ToolSpec, tool_name},
        profile::{Profile, ServerPolicy, is_named},
        time_tools,
    },
    ports::ListedTool,
};

pub fn built_in_tools(profile: &Profile) -> Vec<ToolSpec> {
    let operations: &[_] = match &profile.memory {
        Some(memory) if memory.write => &[MemoryOperation::Remember, MemoryOperation::Recall, MemoryOperation::Forget],
        Some(_) => &[MemoryOperation::Recall],
        None => &[],
    };
    operations
        .iter()
        .copied()
        .map(ToolSpec::memory)
        .chain(profile.ask_user.then(ToolSpec::ask_user))
        .chain(time_tools::offered(profile))
        .collect()
}

pub fn tool_specs(policy: &ServerPolicy, listed: &[ListedTool]) -> Vec<Arc<ToolSpec>> {
    let offered = listed.iter().filter(|tool| !policy.is_check(&tool.name));
    offered.map(|tool| tool_spec(policy, tool.clone(), listed).into()).collect()
}

fn tool_spec(policy: &ServerPolicy, tool: ListedTool, listed: &[ListedTool]) -> ToolSpec {
    let read_only = tool.only_reads(policy);
    let check = policy.check_for(&tool.name).and_then(|check| listed.iter().find(|one| is_named(check, &one.name)));
    let preview = check.filter(|check| check.only_reads(policy)).map(|check| Preview {
        tool: check.name.clone(),
        takes_language: check.parameters["properties"].get("language").is_some(),
    });
    let name = tool_name(&tool.name);
    // A name in another script is lost in ours.
    let description =
        if tool.name.is_ascii() { tool.description } else { format!("{}: {}", tool.name, tool.description) };
    let target = if tool.signs_in || policy.allows(&tool.name) {
        let (server, hidden) = (policy.name.clone(), policy.user_argument.clone());
        Target::Tool {
            server,
            tool: tool.name,
            gated: !tool.signs_in && policy.gate.gates(read_only),
            read_only,
            hidden,
            check: tool.check,
        }
    } else {
        Target::Forbidden
    };
    let spec = ToolSpec::new(&name, &description, tool.parameters, target);
    ToolSpec { keywords: tool.keywords, preview, offer: tool.offer, ..spec }
}
