//! The caller's side of the protocol.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Certificate, RequestBuilder, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;

use crate::net::is_loopback;
use crate::{Bundle, Failure, FailureKind, Job, Outcome};

/// How long past a job's timeout the executor has to report it.
const GRACE: Duration = Duration::from_secs(5);
/// Lets the largest bundle cross a link of 5 Mbit/s.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(120);

/// A connection pool to one executor. Clones share it.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
}

impl Client {
    /// Connects on first use. `ca_certificate` is a PEM file to trust in place of the system's roots.
    ///
    /// Jobs carry secrets, so plain `http://` is refused unless the host is this machine.
    pub fn new(url: &str, token: &str, ca_certificate: Option<&Path>) -> io::Result<Client> {
        let parsed = Url::parse(url).map_err(|error| invalid(format!("the executor's URL is not valid: {error}")))?;
        if parsed.scheme() != "https" && !(parsed.scheme() == "http" && parsed.host_str().is_some_and(is_loopback)) {
            return Err(invalid("the executor's URL must start with https://, or http:// for a loopback address"));
        }
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| invalid("the executor's token has a character that a header cannot carry"))?;
        bearer.set_sensitive(true);
        let mut builder = reqwest::Client::builder()
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .redirect(redirect::Policy::none())
            .connect_timeout(GRACE)
            .no_proxy();
        if let Some(path) = ca_certificate {
            builder = builder.tls_certs_only(read_certificates(path)?);
        } else if parsed.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        Ok(Client { http: builder.build().map_err(io::Error::other)?, url: url.trim_end_matches('/').to_owned() })
    }

    /// Runs a job. Dropping the future cancels the job and kills its processes.
    ///
    /// After [`FailureKind::MissingCode`], [`upload`](Client::upload) the code and run again.
    pub async fn run(&self, job: &Job) -> Outcome {
        send(self.http.post(format!("{}/jobs", self.url)).json(job).timeout(job.timeout.saturating_add(GRACE))).await
    }

    /// Gives the executor code that jobs can then name by its digest. Doing so twice is harmless.
    pub async fn upload(&self, bundle: &Bundle) -> Result<(), Failure> {
        let request = self.http.post(format!("{}/code", self.url)).body(bundle.to_bytes()).timeout(TRANSFER_TIMEOUT);
        send(request).await.map_err(|failure| Failure { started: false, ..failure })
    }

    /// Removes code, its warm parents and its environment, once the calls in flight have finished.
    pub async fn forget(&self, digest: &str) -> Result<(), Failure> {
        send(self.http.delete(format!("{}/code", self.url)).json(digest).timeout(TRANSFER_TIMEOUT)).await
    }
}

async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Failure> {
    let unanswered = |error| Failure::unanswered("the executor", error);
    let response = request.send().await.map_err(unanswered)?;
    let status = response.status();
    let body = response.bytes().await.map_err(unanswered)?;
    if status.is_success() {
        return serde_json::from_slice(&body).map_err(|error| {
            Failure::started(FailureKind::Crashed, format!("the executor's answer cannot be read: {error}"))
        });
    }
    Err(serde_json::from_slice(&body).unwrap_or_else(|_| match status {
        StatusCode::PAYLOAD_TOO_LARGE => Failure::unstarted(FailureKind::Rejected, "the request is too large"),
        _ => Failure::started(FailureKind::Lost, format!("the executor answered {status}")),
    }))
}

fn read_certificates(path: &Path) -> io::Result<Vec<Certificate>> {
    let pem = fs::read(path).map_err(|error| invalid(format!("cannot read {}: {error}", path.display())))?;
    let certificates = Certificate::from_pem_bundle(&pem).ok().filter(|certificates| !certificates.is_empty());
    certificates.ok_or_else(|| invalid(format!("{} holds no PEM certificate", path.display())))
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message.into())
}
