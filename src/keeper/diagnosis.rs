//! Names the cause of a failed conversation with a remote. Git tells it only in words.

use crate::api::{Reason, State};
use crate::git::{self, HttpAuth, Remote};

pub fn fetch_failed(error: &git::Error, remote: &Remote) -> State {
    let said = error.to_string();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    let refused = [
        "Authentication failed",
        "could not read Username",
        "Permission denied (",
        "error: 401",
        "error: 403",
        "ertificate required",
        "ertificate is required",
    ];
    let (reason, message) = if says(&["No space left"]) {
        (
            Reason::DiskPressure,
            "The keeper's volume has no room for the fetch. Delete workspaces or rescues, or raise spec.storage.size."
                .into(),
        )
    } else if says(&["Host key verification failed"]) {
        (
            Reason::HostKeyUnknown,
            "The remote's host key is unknown, or has changed. Check it, then put it in the Secret's known_hosts."
                .into(),
        )
    } else if says(&refused) && matches!(remote.access.credentials.http, Some(HttpAuth::Bearer(_))) {
        (
            Reason::TokenRejected,
            "The remote refused the bearer token, which may have expired. Put a current one in the Secret.".into(),
        )
    } else if says(&refused) {
        (
            Reason::AuthenticationFailed,
            format!("The remote refused access: {said}. Check secretRef, and the credential in that Secret."),
        )
    } else if says(&["certificate verification failed", "SSL certificate problem", "certificate subject name", "x509:"])
    {
        (Reason::CertificateUntrusted, "The remote's certificate cannot be verified. Check its name and dates, or put its CA in the Secret's ca.crt.".into())
    } else if says(&["no answer in", "Operation too slow", "timed out"]) {
        (
            Reason::RemoteTimedOut,
            "The remote did not answer within spec.timeout. Check that it can be reached; Coppice keeps trying.".into(),
        )
    } else if says(&["early EOF", "unexpected disconnect", "transfer closed", "hung up unexpectedly", "Empty reply"])
        && !says(&["remote: "])
    {
        (
            Reason::FetchInterrupted,
            "The connection broke during the fetch. Coppice keeps trying; if it lasts, check the remote and any proxy."
                .into(),
        )
    } else {
        (
            Reason::FetchFailed,
            format!("The remote cannot be fetched: {said}. Check the WorkspaceRepository's url; Coppice keeps trying."),
        )
    };
    State::new(reason, message)
}
