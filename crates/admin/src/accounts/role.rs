//! Who may do what.

use jobdeck_model::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Viewer,
    Operator,
    Admin,
    Worker,
    Producer,
}

/// What a request asks of its caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Read,
    /// Read one job or workflow by its id.
    ReadOne,
    /// Add jobs and workflows.
    Add,
    /// Change jobs and queues.
    Operate,
    /// Define schedules.
    Administer,
    /// Claim jobs, and so see their secrets.
    Work,
}

impl Need {
    pub fn roles(self) -> &'static [Role] {
        match self {
            Self::Read => &[Role::Viewer, Role::Operator, Role::Admin],
            Self::ReadOne => &[Role::Producer, Role::Viewer, Role::Operator, Role::Admin],
            Self::Add => &[Role::Producer, Role::Operator, Role::Admin],
            Self::Operate => &[Role::Operator, Role::Admin],
            Self::Administer => &[Role::Admin],
            Self::Work => &[Role::Worker, Role::Admin],
        }
    }

    pub fn changes_nothing(self) -> bool {
        matches!(self, Self::Read | Self::ReadOne)
    }

    pub fn roles_in_words(self) -> String {
        self.roles().iter().map(Role::to_string).collect::<Vec<String>>().join(" or ")
    }
}

impl Role {
    /// Refuses a role that cannot open the dashboard.
    pub fn for_a_person(self) -> Result<Self> {
        if !Need::Read.roles().contains(&self) {
            return Err(Error::new(
                ErrorKind::Invalid,
                format!("the role {self} is for tokens; see jobdeck token add"),
            ));
        }
        Ok(self)
    }
}

jobdeck_model::named_choices!(
    Role: Viewer = "viewer", Operator = "operator", Admin = "admin", Worker = "worker", Producer = "producer"
);
