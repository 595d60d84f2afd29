//! The Jobs that move data, the Secret with their order, and the ValkeyBackups of a schedule.

use serde_json::{Value, json};

use super::pod::{SAFE_TO_EVICT, restricted};
use super::secrets::Entries;
use super::{Desired, Renderer, valkey_conf};
use crate::api::Passthrough;
use crate::model::digest::without_nulls;
use crate::model::job::{CUT_OVER_FILE, ORDER_FILE, ORDER_MOUNT, Order, SIGNAL_MOUNT, SOURCE_PASSWORD, Task};
use crate::model::keyring::Keyring;
use crate::model::kind::Kind;
use crate::model::names::{
    CUT_OVER, JOB_CONTAINER, JOB_OF_LABEL, MANAGED_BY_LABEL, OPERATOR, PASSWORD_KEY, SCHEDULED_LABEL,
    USERNAME_KEY,
};

/// Rotations wait for a backup, so one that never ends must not hold them for good.
const LONGEST_BACKUP_SECONDS: u32 = 12 * 3600;
const KEPT_FOR_LOG_SECONDS: u32 = 24 * 3600;

impl Renderer<'_> {
    /// It has the operator's client certificate only where no other would get in, and none of its passwords.
    pub fn job_secret(&self, order: &Order, keyring: &Keyring) -> Desired {
        let mut entries = Entries::default();
        entries.set(ORDER_FILE, json!(order).to_string());
        entries.set(USERNAME_KEY, valkey_conf::job_user(order, keyring).0);
        entries.set(PASSWORD_KEY, keyring.job_password(&order.job));
        if order.needs_certificate {
            entries.set("tls.crt", &keyring.operator_identity.chain_pem);
            entries.set("tls.key", &keyring.operator_identity.key_pem);
        }
        self.secret(self.spec.names.job_secret(), "Opaque", entries.0)
    }

    /// A failure is final for Kubernetes: the operator decides on another attempt.
    pub fn job(&self, order: &Order) -> Value {
        let mut labels = self.spec.metadata.labels.clone();
        labels.insert(MANAGED_BY_LABEL.into(), OPERATOR.into());
        labels.insert(JOB_OF_LABEL.into(), self.spec.names.cluster.clone());
        let mut annotations = self.spec.metadata.annotations.clone();
        annotations.insert(SAFE_TO_EVICT.into(), "false".into());
        let mut metadata = self.metadata(&order.job);
        metadata["labels"] = json!(labels);
        if let Task::Backup(backup) = &order.task {
            metadata["ownerReferences"] = json!([{
                "apiVersion": Kind::ValkeyBackup.api_version(),
                "kind": Kind::ValkeyBackup.to_string(),
                "name": backup.name,
                "uid": backup.uid,
                "controller": true,
            }]);
        }
        without_nulls(&json!({
            "apiVersion": Kind::Job.api_version(),
            "kind": Kind::Job.to_string(),
            "metadata": metadata,
            "spec": {
                "backoffLimit": 0,
                "activeDeadlineSeconds": (!order.task.writes_keys()).then_some(LONGEST_BACKUP_SECONDS),
                "ttlSecondsAfterFinished": KEPT_FOR_LOG_SECONDS,
                "template": {
                    "metadata": {"labels": labels, "annotations": annotations},
                    "spec": self.job_pod(order),
                },
            },
        }))
    }

    fn job_pod(&self, order: &Order) -> Value {
        let written = &self.spec.written;
        let scheduling = written.scheduling.clone().unwrap_or_default();
        let cut_over = json!({"path": CUT_OVER_FILE, "fieldRef": {"fieldPath": format!("metadata.annotations['{CUT_OVER}']")}});
        let default_resources = json!({"requests": {"cpu": "100m", "memory": "64Mi"}});
        json!({
            "restartPolicy": "Never",
            "containers": [{
                "name": JOB_CONTAINER,
                "image": self.spec.job_image,
                "args": ["job", order.job],
                "env": secret_variables(&order.task),
                "volumeMounts": [
                    {"name": "order", "mountPath": ORDER_MOUNT, "readOnly": true},
                    {"name": "signal", "mountPath": SIGNAL_MOUNT, "readOnly": true},
                ],
                "resources": self.job_resources(&order.task).map_or(default_resources, |written| json!(written)),
                "securityContext": restricted(),
            }],
            "volumes": [
                {"name": "order", "secret": {"secretName": self.spec.names.job_secret()}},
                {"name": "signal", "downwardAPI": {"items": [cut_over]}},
            ],
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "serviceAccountName": self.job_account(&order.task),
            // A cloud's webhook mounts a token of its own for the service account.
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "imagePullSecrets": written.image_pull_secrets,
            "nodeSelector": scheduling.node_selector,
            "tolerations": scheduling.tolerations,
        })
    }

    fn job_account(&self, task: &Task) -> Option<&String> {
        let of_bootstrap = self.spec.bootstrap().filter(|_| task.writes_keys());
        let of_bootstrap = of_bootstrap.and_then(|it| it.service_account_name.as_ref());
        let of_backup = self.spec.written.backup.as_ref();
        let of_backup = of_backup.and_then(|it| it.service_account_name.as_ref());
        of_bootstrap
            .into_iter()
            .chain(of_backup)
            .find(|name| !name.is_empty())
    }

    fn job_resources(&self, task: &Task) -> Option<&Passthrough> {
        if task.writes_keys() {
            self.spec.bootstrap()?.resources.as_ref()
        } else {
            self.spec.written.backup.as_ref()?.resources.as_ref()
        }
    }

    /// It has no owner, so that it outlives the resource.
    pub fn scheduled_backup(&self, name: &str) -> Value {
        let names = &self.spec.names;
        json!({
            "apiVersion": Kind::ValkeyBackup.api_version(),
            "kind": Kind::ValkeyBackup.to_string(),
            "metadata": {"name": name, "labels": {SCHEDULED_LABEL: "true"}},
            "spec": {"source": {"kind": names.kind, "name": names.cluster}},
        })
    }
}

/// kubelet reads these Secrets, so the operator never holds what is in them.
fn secret_variables(task: &Task) -> Vec<Value> {
    let variable = |name: &str, secret: &str, key: &str, is_optional: bool| json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key, "optional": is_optional}}});
    let mut variables = Vec::new();
    if let Some(secret) = task.bucket().and_then(|s3| s3.credentials_secret()) {
        for (key, is_optional) in [
            ("AWS_ACCESS_KEY_ID", false),
            ("AWS_SECRET_ACCESS_KEY", false),
            ("AWS_SESSION_TOKEN", true),
        ] {
            variables.push(variable(key, secret, key, is_optional));
        }
    }
    if let Task::Follow(upstream) = task
        && let Some(secret) = &upstream.server.password_secret
    {
        let key = secret.key.as_deref().filter(|key| !key.is_empty());
        variables.push(variable(
            SOURCE_PASSWORD,
            &secret.name,
            key.unwrap_or(PASSWORD_KEY),
            false,
        ));
    }
    variables
}
