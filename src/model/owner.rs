//! The resource that a pass is made for, and that owns what the pass creates.

use kube::core::ObjectMeta;

use super::kind::Kind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
    /// Tells it from a namesake that was deleted.
    pub uid: String,
}

/// An [`Owner`] without its UID. What is kept between passes is filed under this, since a deleted
/// resource is known only by name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OwnerKey {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Owner {
    pub fn new(kind: Kind, metadata: &ObjectMeta) -> Owner {
        Owner {
            kind,
            namespace: metadata.namespace.clone().unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
            uid: metadata.uid.clone().unwrap_or_default(),
        }
    }

    pub fn key(&self) -> OwnerKey {
        OwnerKey {
            kind: self.kind,
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }
}
