//! Which files a process may open: the Landlock ruleset.

use std::io;
use std::os::fd::OwnedFd;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};

use super::Policy;

/// Landlock's ABI version in this kernel; 0 if it is absent or turned off.
pub fn kernel_abi() -> u8 {
    const CREATE_RULESET_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call takes no attributes and only returns a number.
    let abi = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, CREATE_RULESET_VERSION) };
    abi.clamp(0, u8::MAX.into()) as u8
}

/// Denies all that `abi` can deny, except beneath the policy's paths. A path that does not exist grants nothing.
pub fn ruleset(abi: u8, policy: &Policy) -> io::Result<OwnedFd> {
    let created = create(ABI::from(i32::from(abi)), policy).map_err(io::Error::other)?;
    Option::from(created).ok_or_else(|| io::Error::other("Landlock is not available"))
}

fn create(abi: ABI, policy: &Policy) -> Result<RulesetCreated, RulesetError> {
    let all = AccessFs::from_all(abi);
    let mut ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(all)?;
    if !Scope::from_all(abi).is_empty() {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let read = AccessFs::from_read(abi);
    let write = all & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev);
    let readable = policy.read.iter().map(|path| (path, read));
    let writable = policy.write.iter().chain([&policy.scratch]).map(|path| (path, write));
    let mut created = ruleset.create()?;
    for (path, access) in readable.chain(writable) {
        if let Ok(opened) = PathFd::new(path) {
            let access = if path.is_dir() { access } else { access & AccessFs::from_file(abi) };
            created = created.add_rule(PathBeneath::new(opened, access))?;
        }
    }
    Ok(created)
}
