//! `rotate-password`: asks the operator for a new generated password. The plugin never reads one.

use jiff::Timestamp;
use serde_json::json;
use valkey_tls_operator::api::{PasswordStatus, Resource};
use valkey_tls_operator::model::names::PASSWORD_REQUESTED;
use valkey_tls_operator::model::password_request::{DEFAULT_OVERLAP, PasswordChange, PasswordRequest};
use valkey_tls_operator::model::reason::Reason;

use crate::args::RotatePassword;
use crate::connect::Connection;
use crate::follow::Follower;
use crate::goal::Goal;
use crate::order::Order;
use crate::outcome::{Exit, Failure, Outcome};
use crate::output::series;
use crate::summary::Summary;
use crate::{lookup, time};

/// No pod restarts for a password, so it takes seconds unless a node is down.
pub const DEFAULT_TIMEOUT: &str = "5m";
/// How often to write again, when the resource has changed since it was read.
const RETRIES: u32 = 5;

pub struct Request {
    asked: PasswordRequest,
    /// The annotation's value.
    value: String,
    secret: String,
}

pub async fn run(connection: &Connection, args: &RotatePassword) -> Outcome<Exit> {
    let change = &args.change;
    let resource = lookup::find(connection, &change.name).await?;
    let now = Timestamp::now();
    let summary = Summary::new(&resource, now);
    summary.require_awake()?;
    let request = Request::new(&summary, args, now)?;
    if change.manner.dry_run {
        request.check_turn(&summary)?;
        return Order::only(format!("ask for {}", request.describe())).print(change.manner.output);
    }
    let patched = write(connection, resource, &request).await?;
    let opening = format!("Asked for {}", request.describe());
    Follower::new(connection, change, Goal::Password(request))
        .run(&opening, Summary::new(&patched, now))
        .await
}

/// The annotation holds one request, so the write must fail if another has come since the read.
async fn write(connection: &Connection, mut resource: Resource, request: &Request) -> Outcome<Resource> {
    let mut retries_left = RETRIES;
    loop {
        let summary = Summary::new(&resource, Timestamp::now());
        request.check_turn(&summary)?;
        let patch = json!({"metadata": {
            "resourceVersion": resource.metadata.resource_version,
            "annotations": {PASSWORD_REQUESTED: request.value},
        }});
        match connection
            .patch_resource(summary.kind, &summary.name, patch)
            .await
        {
            Err(failure) if failure.is_transient && retries_left > 0 => retries_left -= 1,
            outcome => return outcome,
        }
        resource = connection.resource(summary.kind, &summary.name).await?;
    }
}

fn choose_user<'a>(summary: &'a Summary, wanted: Option<&str>) -> Outcome<(&'a str, &'a PasswordStatus)> {
    let all: Vec<_> = summary.generated_passwords().collect();
    let mut chosen = all.clone();
    chosen.retain(|(user, _)| wanted.is_none_or(|wanted| wanted == *user));
    if let [only] = chosen[..] {
        return Ok(only);
    }
    let name = &summary.name;
    let users = series(all.iter().map(|(user, _)| user), "and");
    Err(Failure::error(match wanted {
        _ if all.is_empty() => format!(
            "the status of {name} shows no generated password. A user gets one with generatedSecret. \
             To change one in a passwordSecret, edit that Secret."
        ),
        Some(wanted) => format!("{name} has no generated password for user {wanted}, only for {users}"),
        None => format!(
            "{name} has generated passwords for {users}. Name one: kubectl valkey rotate-password {name} USER"
        ),
    }))
}

impl Request {
    fn new(summary: &Summary, args: &RotatePassword, now: Timestamp) -> Outcome<Self> {
        let (user, password) = choose_user(summary, args.user.as_deref())?;
        let change = if args.finish {
            PasswordChange::Finish
        } else {
            PasswordChange::Rotate {
                overlap: args.overlap.unwrap_or(DEFAULT_OVERLAP),
            }
        };
        let asked = PasswordRequest {
            at: now,
            user: user.to_owned(),
            change,
        };
        Ok(Self {
            value: asked.to_string(),
            secret: password.secret.clone(),
            asked,
        })
    }

    /// Completes "ask for ...".
    fn describe(&self) -> String {
        let user = &self.asked.user;
        match self.asked.change {
            PasswordChange::Rotate { overlap } => format!(
                "a new password for user {user} in Secret {}, with an overlap of {}",
                self.secret,
                time::span(overlap.as_secs().unsigned_abs())
            ),
            PasswordChange::Finish => format!("an end to the earlier passwords of user {user}"),
        }
    }

    /// Fails while the operator has yet to answer another request.
    fn check_turn(&self, summary: &Summary) -> Outcome<()> {
        let observed = summary.status.observed_password_request.as_ref();
        let written = summary.spec.password_request.as_ref();
        let is_open =
            |value: &&String| !value.is_empty() && Some(*value) != observed && **value != self.value;
        let Some(open) = written.filter(is_open) else {
            return Ok(());
        };
        // A malformed value is not quoted: someone may have taken the annotation for the place of the password.
        let whose = PasswordRequest::parse(open).map(|open| format!(" for user {}", open.user));
        let (whose, name) = (whose.unwrap_or_default(), &summary.name);
        let message = format!(
            "the operator has not finished an earlier request{whose}, so this one was not made. \
             See kubectl valkey status {name}, and try again."
        );
        Err(Failure::new(Exit::Negative, message))
    }

    pub fn is_observed(&self, summary: &Summary) -> bool {
        summary.status.observed_password_request.as_ref() == Some(&self.value)
    }

    /// Fails if the operator has refused the request, or will never see it.
    pub fn check_progress(&self, summary: &Summary) -> Outcome<()> {
        let refused = Reason::PasswordRequestRefused.as_str();
        let mut warnings = summary.status.warnings.iter();
        let message = if self.is_observed(summary) {
            let refusal = warnings.find(|warning| warning.reason == refused);
            refusal.map(|refusal| format!("the operator refused. {refused}: {}", refusal.message))
        } else if summary.spec.password_request.as_ref() != Some(&self.value) {
            Some(format!(
                "something else has changed the annotation {PASSWORD_REQUESTED}. \
                 kubectl valkey status {} shows when the password last changed.",
                summary.name
            ))
        } else {
            None
        };
        message.map_or(Ok(()), |message| Err(Failure::new(Exit::Negative, message)))
    }

    /// For a request that is observed and not refused.
    pub fn ending(&self, summary: &Summary, now: Timestamp) -> String {
        let (user, secret) = (&self.asked.user, &self.secret);
        if self.asked.change == PasswordChange::Finish {
            return format!("Done: only the password in Secret {secret} logs user {user} in.");
        }
        let password = summary.generated_passwords().find(|(own, _)| own == user);
        let overlap = match password.and_then(|(_, password)| password.overlap_until) {
            Some(end) if end > now => format!("works until {}", time::date(end, now)),
            _ => "no longer works".to_owned(),
        };
        format!("Done: Secret {secret} has the new password of user {user}. The old one {overlap}.")
    }
}
