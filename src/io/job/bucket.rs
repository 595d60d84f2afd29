//! Opens a bucket, and says what its errors mean.

use std::error::Error as _;
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{BackoffConfig, Certificate, ClientOptions, Error, ObjectStoreExt, RetryConfig};

use crate::api::S3;
use crate::backup::manifest::{self, Manifest};
use crate::model::job::Location;

/// With the waits between them, about half a minute.
const RETRIES: usize = 10;
const LONGEST_WAIT: Duration = Duration::from_secs(4);
/// A download that breaks is taken up again for this long after it began.
const RETRY_TIMEOUT: Duration = Duration::from_secs(240);
const SILENCE: Duration = Duration::from_secs(120);

const NO_CREDENTIALS: &str = "The Job has no credentials for the bucket. Set credentialsSecret in s3, or a \
    serviceAccountName that has a cloud identity.";

pub struct Bucket {
    pub store: AmazonS3,
    name: String,
}

impl Bucket {
    pub fn open(location: &Location) -> Result<Bucket, String> {
        let s3 = &location.s3;
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(&s3.bucket);
        let has = |key| builder.get_config_value(&key).is_some();
        let has_key = has(AmazonS3ConfigKey::AccessKeyId);
        let has_identity = (has(AmazonS3ConfigKey::WebIdentityTokenFile) && has(AmazonS3ConfigKey::RoleArn))
            || (has(AmazonS3ConfigKey::ContainerCredentialsFullUri)
                && has(AmazonS3ConfigKey::ContainerAuthorizationTokenFile));
        // The library would go on to the machine's own role, which is no tenant's to use.
        if !has_key && !has_identity {
            return Err(NO_CREDENTIALS.into());
        }
        // A Secret that was made with `echo` has a newline, which no key can have.
        for key in [
            AmazonS3ConfigKey::AccessKeyId,
            AmazonS3ConfigKey::SecretAccessKey,
            AmazonS3ConfigKey::Token,
        ] {
            if let Some(value) = builder.get_config_value(&key) {
                builder = builder.with_config(key, value.trim());
            }
        }
        if let Some(endpoint) = s3.endpoint() {
            builder = builder.with_endpoint(endpoint);
        }
        // TLS guards the data on its way. Over http only a signed hash does.
        builder = builder.with_unsigned_payload(!is_plaintext(s3));
        if let Some(region) = s3.region.as_ref().filter(|region| !region.is_empty()) {
            builder = builder.with_region(region);
        }
        let retry = RetryConfig {
            backoff: BackoffConfig {
                max_backoff: LONGEST_WAIT,
                ..BackoffConfig::default()
            },
            max_retries: RETRIES,
            retry_timeout: RETRY_TIMEOUT,
        };
        let unusable = |error: Error| {
            format!(
                "The settings of bucket {} are not usable: {}.",
                s3.bucket,
                cause_of(&error)
            )
        };
        let options = client_options(location, has_key).map_err(unusable)?;
        // Not every server has the request that deletes many.
        let builder = builder
            .with_client_options(options)
            .with_retry(retry)
            .with_disable_bulk_delete(true);
        Ok(Bucket {
            store: builder.build().map_err(unusable)?,
            name: s3.bucket.clone(),
        })
    }

    /// The inner error is for one that is there, and cannot be understood.
    pub async fn manifest(&self, path: &Path) -> Result<Result<Manifest, String>, String> {
        let unread = |error| self.explain("read", path, &error);
        let object = self.store.get(path).await.map_err(unread)?;
        let parsed = if object.meta.size > manifest::LARGEST {
            Err("is damaged: it is larger than any manifest".into())
        } else {
            Manifest::parse(&object.bytes().await.map_err(unread)?)
        };
        Ok(parsed.map_err(|why| format!("{path} {why}.")))
    }

    pub fn explain(&self, verb: &str, path: &Path, error: &Error) -> String {
        let (bucket, cause) = (&self.name, cause_of(error));
        match error {
            Error::NotFound { .. } if verb == "read" && !cause.contains("NoSuchBucket") => {
                format!("{path} does not exist in bucket {bucket}. Check the path.")
            }
            Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => format!(
                "Bucket {bucket} refuses to {verb} {path}: {cause}. Check the credentials, and their rights."
            ),
            _ => format!(
                "Could not {verb} {path} in bucket {bucket}: {cause}. Check the bucket's name, endpoint, region and free space."
            ),
        }
    }
}

pub fn path(text: &str) -> Result<Path, String> {
    Path::parse(text).map_err(|error| format!("{error}. Mend the prefix or the path."))
}

fn is_plaintext(s3: &S3) -> bool {
    s3.endpoint().is_some_and(|url| url.starts_with("http://"))
}

/// The public roots stay for a cloud identity, whose token is exchanged at another host.
fn client_options(location: &Location, has_key: bool) -> Result<ClientOptions, Error> {
    let is_plaintext = is_plaintext(&location.s3);
    let mut options = ClientOptions::new()
        .with_allow_http(is_plaintext)
        .with_no_system_certificates(has_key && (is_plaintext || location.roots.is_some()))
        .with_timeout_disabled()
        .with_read_timeout(SILENCE);
    for root in Certificate::from_pem_bundle(location.roots.as_deref().unwrap_or_default().as_bytes())? {
        options = options.with_root_certificate(root);
    }
    Ok(options)
}

/// Of an answer only the status, the code and the message, since the rest may repeat the request and its token.
pub fn cause_of(error: &Error) -> String {
    let text = error.to_string();
    let Some((_, answer)) = text.split_once("status code: ") else {
        let causes = std::iter::successors(error.source(), |cause| (*cause).source());
        return format!("{:.300}", causes.last().map_or(text.clone(), ToString::to_string));
    };
    let element = |name: &str| {
        let (_, rest) = answer.split_once(&format!("<{name}>"))?;
        rest.split('<').next()
    };
    let parts = [answer.split(':').next(), element("Code"), element("Message")];
    format!(
        "{:.300}",
        Vec::from_iter(parts.into_iter().flatten())
            .join(", ")
            .trim_end_matches('.')
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_that_repeats_the_request_is_not_passed_on() {
        let answer = "Server returned non-2xx status code: 403 Forbidden: <Error><Code>SignatureDoesNotMatch</Code>\
            <Message>Check your key.</Message><CanonicalRequest>x-amz-security-token:hunter2</CanonicalRequest></Error>";
        let error = Error::Generic {
            store: "S3",
            source: answer.into(),
        };
        assert_eq!(
            cause_of(&error),
            "403 Forbidden, SignatureDoesNotMatch, Check your key"
        );
    }
}
