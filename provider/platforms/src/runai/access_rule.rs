//! `gpufleet_runai_access_rule`.

use gpufleet_plugin::{
    Attributes, Choice, Context, Draft, Listed, Plan, Problem, Resource, Result, not_one_of,
};
use serde_json::json;

use super::api::{self, Object};
use super::{Runai, generation};
use crate::http::OnRepeat;

/// Gives a user, a group or a service account a role in one part of Run:ai.
///
/// Run:ai keeps one rule for each subject, role and scope, so a rule that exists must be imported.
#[derive(Clone, Attributes)]
pub struct AccessRule {
    /// Who gets the role. `all-authenticated-users` needs Run:ai 3.0.
    #[attribute(forces_replacement)]
    subject_type: SubjectType,
    /// A user's e-mail address, or the name of a group or a service account. Left out for
    /// `all-authenticated-users`.
    #[attribute(forces_replacement, non_empty)]
    subject_id: Option<String>,
    /// The name of the role, such as `L1 researcher` or `Department administrator`.
    #[attribute(forces_replacement, non_empty, checked)]
    role: String,
    /// Where the role applies.
    #[attribute(forces_replacement)]
    scope_type: ScopeType,
    /// The id of that project, department or cluster. For the tenant, the `tenant_id` of any cluster.
    #[attribute(forces_replacement, non_empty)]
    scope_id: String,
    /// The rule's id.
    #[attribute(computed, stable)]
    id: String,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum SubjectType {
    User,
    Group,
    #[choice("service-account")]
    ServiceAccount,
    #[choice("all-authenticated-users")]
    Everyone,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum ScopeType {
    Tenant,
    Cluster,
    Department,
    Project,
}

impl AccessRule {
    fn from_api(live: api::AccessRule) -> Result<Self> {
        let unknown = |reason| Problem::new("This kind of access rule cannot be managed", reason);
        let subject_type = match live.subject_type.as_str() {
            "app" => SubjectType::ServiceAccount,
            other => other.parse().map_err(unknown)?,
        };
        Ok(Self {
            subject_type,
            subject_id: (subject_type != SubjectType::Everyone).then_some(live.subject_id),
            role: live.role_name,
            scope_type: live.scope_type.parse().map_err(unknown)?,
            scope_id: live.scope_id,
            id: live.id.to_string(),
        })
    }

    /// The subject's type is no part of what makes a rule unique.
    fn has_subject_and_scope_of(&self, live: &api::AccessRule) -> bool {
        let subject = self.subject_id.as_deref().unwrap_or(self.subject_type.as_str());
        live.subject_id.eq_ignore_ascii_case(subject)
            && live.scope_type == self.scope_type.as_str()
            && live.scope_id == self.scope_id
    }

    async fn find(&self, runai: &Runai, cx: &Context) -> Result<Option<api::AccessRule>> {
        let found = runai.find(&self.id, cx).await?;
        let is_same = found.as_ref().is_none_or(|live| self.has_subject_and_scope_of(live));
        api::same_object(api::AccessRule::NOUN, &self.id, is_same)?;
        runai.installation.check(found, cx)
    }
}

/// Ids differ from one control plane to the next, and an upgrade can change them.
fn role_id(name: &str, roles: &[api::Role]) -> Result<u64> {
    let (enabled, disabled): (Vec<_>, Vec<_>) =
        roles.iter().partition(|role| role.effective_enabled != Some(false));
    let problem = match enabled.iter().find(|role| role.name == name) {
        Some(role) => return Ok(role.id),
        None if disabled.iter().any(|role| role.name == name) => Problem::new(
            "The role is disabled",
            format!("Enable {name:?} in Run:ai, or choose another role."),
        ),
        None => Problem::new(
            "No such role",
            not_one_of(name, &enabled.iter().map(|role| &role.name).collect::<Vec<_>>()),
        ),
    };
    Err(problem.at(AccessRule::ROLE))
}

impl Resource for AccessRule {
    const TYPE_NAME: &str = "gpufleet_runai_access_rule";
    const IDENTITY: &[&str] = &["id"];
    type Service = Runai;

    fn validate(config: &Draft<Self>) -> Result<()> {
        let subject = match config.known(Self::SUBJECT_TYPE) {
            Some(SubjectType::Everyone) if config.is_set(Self::SUBJECT_ID) => Some(
                Problem::invalid(
                    "A rule for all authenticated users has no `subject_id`. Remove it.",
                )
                .at(Self::SUBJECT_ID),
            ),
            Some(kind) if kind != SubjectType::Everyone && config.is_null(Self::SUBJECT_ID) => {
                Some(
                    Problem::new("Missing attribute", format!("Name the {kind} in `subject_id`."))
                        .at(Self::SUBJECT_TYPE),
                )
            }
            _ => None,
        };
        let scope = match config.known(Self::SCOPE_TYPE).zip(config.known(Self::SCOPE_ID)) {
            Some((ScopeType::Cluster, id)) => api::check_cluster_id(&id).err(),
            Some((_, id)) => api::check_numeric_id(&id).err(),
            None => None,
        };
        Problem::all(
            subject
                .into_iter()
                .chain(scope.map(|reason| Problem::invalid(reason).at(Self::SCOPE_ID))),
        )
    }

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        if plan.known(Self::SUBJECT_TYPE) == Some(SubjectType::Everyone) {
            generation::needs_3_0(plan, Self::SUBJECT_TYPE, "Give the role to a group.", cx).await;
        }
        if let Some(role) = plan.known(Self::ROLE)
            && let Some(runai) = plan.service_for_checks::<Runai>(cx).await
            && let Ok(roles) = runai.roles(cx).await
            && let Err(problem) = role_id(&role, roles)
        {
            plan.finding(problem);
        }
        Ok(())
    }

    async fn create(self, runai: &Runai, cx: &Context) -> Result<Self> {
        runai.installation.save(cx)?;
        let role_id = role_id(&self.role, runai.roles(cx).await?)?;
        let existing = || async {
            let filters = [
                ("scopeType", self.scope_type.as_str()),
                ("scopeId", &self.scope_id),
                ("roleId", &role_id.to_string()),
            ];
            let rules = runai.list::<api::AccessRule>(&filters, cx).await?;
            Ok(rules
                .into_iter()
                .find(|rule| rule.role_id == role_id && self.has_subject_and_scope_of(rule)))
        };
        let _guard = cx.interruptible(runai.access_rule_lock.lock()).await?;
        if let Some(rule) = existing().await? {
            let name = format!("{} for {}", self.role, rule.subject_id);
            return Err(api::already_exists("access rule", &name, &rule.id.to_string()));
        }
        let body = json!({
            "subjectType": self.subject_type.as_str(),
            "subjectId": self.subject_id.as_deref().unwrap_or_default(),
            "roleId": role_id,
            "scopeType": self.scope_type.as_str(),
            "scopeId": self.scope_id,
        });
        let made = runai
            .client
            .post(api::AccessRule::PATH)
            .json(&body)
            .create(cx, OnRepeat::Refused, existing)
            .await?;
        Ok(Self { id: made.id.to_string(), ..self })
    }

    async fn read(self, runai: &Runai, cx: &Context) -> Result<Option<Self>> {
        let Some(live) = self.find(runai, cx).await? else { return Ok(None) };
        Ok(Some(Self { subject_id: self.subject_id, ..Self::from_api(live)? }))
    }

    async fn update(self, _prior: Self, _runai: &Runai, _cx: &Context) -> Result<Self> {
        Err(Problem::bug("An access rule cannot change: each of its attributes replaces it."))
    }

    async fn delete(self, runai: &Runai, cx: &Context) -> Result<()> {
        if self.find(runai, cx).await?.is_some() {
            runai.delete::<api::AccessRule>(&self.id, None, cx).await?;
        }
        Ok(())
    }

    async fn import(id: &str, runai: &Runai, cx: &Context) -> Result<Self> {
        if id.parse::<u64>().is_err() {
            return Err(Problem::new(
                "Invalid import id",
                format!("Expected the rule's numeric id, but got {id:?}."),
            ));
        }
        Self::from_api(runai.get(id, cx).await?)
    }
}

impl Listed for AccessRule {
    async fn list(runai: &Runai, cx: &Context) -> Result<Vec<Self>> {
        let rules = runai.list(&[], cx).await?.into_iter();
        Ok(rules.filter_map(|rule| Self::from_api(rule).ok()).collect())
    }
}
