//! Reaches the store that a URL names, with the credentials in a Secret and with no others.
//!
//! Left to itself, object_store would ask the node's metadata service, and so lend the node's rights to whoever may
//! write a repository.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{Certificate, ClientOptions, ObjectStore, RetryConfig};
use reqwest::Url;

use super::{Keys, Ledger, Store};

const S3_LOGIN: [&str; 2] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];
const S3_OPTIONS: [&str; 5] = [
    "AWS_SESSION_TOKEN",
    "AWS_REGION",
    "AWS_ENDPOINT_URL",
    "AWS_VIRTUAL_HOSTED_STYLE_REQUEST",
    "AWS_DISABLE_BULK_DELETE",
];
const GCS_LOGIN: &str = "GOOGLE_SERVICE_ACCOUNT_KEY";
const AZURE_LOGINS: [&[&str]; 3] = [
    &["AZURE_STORAGE_ACCOUNT_KEY"],
    &["AZURE_STORAGE_SAS_TOKEN"],
    &["AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET", "AZURE_TENANT_ID"],
];
const AZURE_OPTIONS: [&str; 2] = ["AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ENDPOINT"];

/// Deliberately not `Debug`.
#[derive(Clone, PartialEq)]
pub struct Location {
    pub url: String,
    pub secret: BTreeMap<String, String>,
    pub keys: Keys,
}

impl Location {
    /// Sends no request. `owner` tells this shard from all others that share the place. The error says what is wrong
    /// with the URL or the Secret.
    pub fn open(&self, owner: &[&str], ledger: Option<Ledger>) -> Result<Store, String> {
        let url = Url::parse(&self.url).map_err(|error| format!("the URL is not valid: {error}"))?;
        let prefix = Path::from_url_path(url.path()).map_err(|_| "the URL's path is not a plain one")?;
        // The limit on silence also covers the time that a request takes to send.
        let [objects, uploads] =
            [30, 600].map(|seconds| self.connect(&url, self.client(Duration::from_secs(seconds))?));
        let root = prefix.join("v1").join(crate::api::names::digest(owner));
        Ok(Store {
            objects: objects?,
            uploads: uploads?,
            root,
            keys: self.keys.clone(),
            ledger,
            runtime: tokio::runtime::Handle::current(),
        })
    }

    fn connect(&self, url: &Url, client: ClientOptions) -> Result<Arc<dyn ObjectStore>, String> {
        let bucket = url.host_str().unwrap_or_default();
        let retry = RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(10), ..Default::default() };
        // Its own errors may quote a value of the Secret.
        let invalid = |_| "a value in the Secret is not of the form that this kind of store expects".to_owned();
        let objects: Arc<dyn ObjectStore> = match url.scheme() {
            "file" => Arc::new(LocalFileSystem::new().with_automatic_cleanup(true).with_fsync(true)),
            "s3" => {
                let builder = AmazonS3Builder::new().with_client_options(client).with_retry(retry);
                // Every object is authenticated already.
                let builder = builder.with_bucket_name(bucket).with_config(AmazonS3ConfigKey::UnsignedPayload, "true");
                let settings = self.settings(&[&S3_LOGIN], &S3_OPTIONS)?;
                Arc::new(
                    settings
                        .fold(builder, |builder, (key, value)| builder.with_config(key, value))
                        .build()
                        .map_err(invalid)?,
                )
            }
            "gs" => {
                let builder = GoogleCloudStorageBuilder::new().with_client_options(client).with_retry(retry);
                let key = self.secret.get(GCS_LOGIN).ok_or(format!("the Secret has no {GCS_LOGIN}"))?;
                Arc::new(builder.with_bucket_name(bucket).with_service_account_key(key).build().map_err(invalid)?)
            }
            "az" => {
                let builder = MicrosoftAzureBuilder::new().with_client_options(client).with_retry(retry);
                let (builder, settings) =
                    (builder.with_container_name(bucket), self.settings(&AZURE_LOGINS, &AZURE_OPTIONS)?);
                Arc::new(
                    settings
                        .fold(builder, |builder, (key, value)| builder.with_config(key, value))
                        .build()
                        .map_err(invalid)?,
                )
            }
            other => return Err(format!("{other}:// is not a kind of store")),
        };
        Ok(objects)
    }

    /// The first of `logins` that the Secret has whole, and those of `options` that it has.
    fn settings<K: std::str::FromStr>(
        &self,
        logins: &[&[&'static str]],
        options: &[&'static str],
    ) -> Result<impl Iterator<Item = (K, &String)>, String> {
        let login =
            logins.iter().find(|login| login.iter().all(|key| self.secret.contains_key(*key))).ok_or_else(|| {
                format!(
                    "the Secret needs {}",
                    logins.iter().map(|login| login.join(" and ")).collect::<Vec<_>>().join(", or ")
                )
            })?;
        let given: Vec<_> = login.iter().chain(options).filter_map(|key| self.secret.get_key_value(*key)).collect();
        if let Some((key, _)) = given.iter().find(|(_, value)| !value.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(format!("{key} must be one word"));
        }
        if let Some((key, _)) = given.iter().find(|(key, value)| {
            key.contains("ENDPOINT") && !Url::parse(value).is_ok_and(|url| url.scheme().starts_with("http"))
        }) {
            return Err(format!("{key} must be an https:// or http:// URL"));
        }
        Ok(given.into_iter().filter_map(|(key, value)| Some((key.to_ascii_lowercase().parse().ok()?, value))))
    }

    fn client(&self, silence: Duration) -> Result<ClientOptions, String> {
        let authorities = self.secret.get("ca.crt").map(|pem| Certificate::from_pem_bundle(pem.as_bytes()));
        let authorities = authorities.transpose().map_err(|_| "ca.crt is not in PEM form")?.unwrap_or_default();
        // A download may be long, as long as it moves. Plain HTTP takes an endpoint that says so.
        let options = ClientOptions::new().with_timeout_disabled().with_read_timeout(silence);
        Ok(authorities.into_iter().fold(options.with_allow_http(true), ClientOptions::with_root_certificate))
    }
}
