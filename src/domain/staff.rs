//! Who may decide what waits for a role.

use super::{
    ledger::{LedgerRecord, Stage},
    profile::Profile,
};

/// The role that may decide for every other.
pub const OPERATOR: &str = "operator";

pub struct Staff {
    /// What the ledger calls them.
    pub name: String,
    pub roles: Vec<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum MayNotDecide {
    #[error("Nobody may decide their own request.")]
    Own,
    #[error("This action waits for another role.")]
    OtherRole,
    #[error("This action waits for its user's yes.")]
    WaitsForUser,
    #[error("The agent that has the rule holds this action. Decide it there.")]
    HeldElsewhere,
    #[error("This action no longer waits for this decision; its status is {0}.")]
    Settled(&'static str),
}

impl Staff {
    pub fn is_operator(&self) -> bool {
        self.roles.iter().any(|role| role == OPERATOR)
    }

    /// Those of the rules' roles that they may decide for.
    pub fn approver_roles(&self, profile: &Profile) -> Vec<String> {
        let mut roles: Vec<_> = profile.rules.iter().filter_map(|rule| rule.approver.clone()).collect();
        roles.retain(|role| self.is_operator() || self.roles.contains(role));
        roles.sort();
        roles.dedup();
        roles
    }

    /// The role in which they would decide.
    pub fn may_decide<'a>(&self, record: &'a LedgerRecord) -> Result<&'a str, MayNotDecide> {
        match &record.line.stage {
            _ if record.user.as_deref() == Some(&self.name) => Err(MayNotDecide::Own),
            Stage::Waiting { role: None, .. } => Err(MayNotDecide::WaitsForUser),
            Stage::Waiting { holder: Some(_), .. } => Err(MayNotDecide::HeldElsewhere),
            Stage::Waiting { role: Some(role), .. } if self.is_operator() || self.roles.contains(role) => Ok(role),
            Stage::Waiting { .. } => Err(MayNotDecide::OtherRole),
            stage => Err(MayNotDecide::Settled(stage.name())),
        }
    }
}
