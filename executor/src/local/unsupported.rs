//! Takes the place of the local runners on systems that have no sandbox.

use std::io;
use std::path::Path;

use crate::visibility::Hidden;
use crate::{Bundle, Config, Failure, FailureKind, Job, Outcome};

const REASON: &str = "local code is refused, as it can be confined only on Linux on x86-64 or ARM64; \
                      use an HTTP or container skill, or run the executor on a Linux machine";

/// Says why local code is refused here.
pub fn probe(_: &Config) -> Result<String, String> {
    Err(REASON.to_owned())
}

pub struct Local;

impl Local {
    pub fn new(_: &Config, _: &Path, _: &Hidden) -> io::Result<Local> {
        Ok(Local)
    }

    pub async fn python(&self, _: &Job, _: &str, _: &str, _: &str) -> Outcome {
        Err(refusal())
    }

    pub async fn command(&self, _: &Job, _: &str, _: &[String]) -> Outcome {
        Err(refusal())
    }

    pub fn upload(&self, _: &Bundle) -> Result<(), Failure> {
        Err(refusal())
    }

    pub fn forget(&self, _: &str) {}

    pub async fn stop(&self) {}
}

fn refusal() -> Failure {
    Failure::unstarted(FailureKind::Unsupported, REASON)
}
