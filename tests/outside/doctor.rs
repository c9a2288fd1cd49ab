//! `skillroute doctor`.

use serde_json::Value;

use crate::rig::{Site, names};

#[test]
fn a_sound_machine_passes_and_the_trial_call_is_not_counted() {
    let site = Site::new();
    let examination = site.run(&["doctor", "--json"]).json();
    assert_eq!(names(&examination["checks"]), ["model", "database", "sandbox"]);
    assert_eq!(site.run(&["report", "--json"]).json()["total"], 0);
}

#[test]
fn each_fault_is_named_and_hides_no_other() {
    let site = Site::sqlite();
    site.write("config.yaml", "{model: empty, executor: {python: no-such-python}}").write("empty/README", "");
    site.write("data/registry.db", "This is no database, whatever its name says.");
    let ran = site.run(&["doctor", "--json"]);
    let checks = serde_json::from_str::<Value>(&ran.stdout).unwrap()["checks"].take();
    for (check, cause) in checks.as_array().unwrap().iter().zip(["empty", "not a database", "no-such-python"]) {
        assert!(check["ok"] == false && check["detail"].as_str().unwrap().contains(cause), "{check}");
    }
    ran.failed();
}
