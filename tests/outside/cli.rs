//! The commands that need no server.

use serde_json::json;

use crate::rig::{SKILLS, Site, names, skill, with};

#[test]
fn route_answers_without_opening_a_database() {
    let site = Site::sqlite();
    let answer = site.run(&["route", "把 5 英里换算成公里", "--skills", SKILLS, "--json"]).json();
    assert_eq!(names(&answer["skills"])[0], "unit_convert");
    assert!(site.run(&["route", "convert miles", "--skills", SKILLS, "--model", "none"]).ok().contains("unit_convert"));
    assert!(!site.path("data").exists());
    assert!(site.run(&["route", "hi", "--skills", "absent"]).failed().contains("absent"));
}

#[test]
fn a_model_that_cannot_be_had_is_an_error_that_says_how_to_supply_it() {
    let mut command = Site::sqlite().command(&["route", "hi", "--skills", SKILLS]);
    let site = Site::sqlite();
    command
        .current_dir(site.path(""))
        .env("HF_HUB_OFFLINE", "1")
        .env("HF_HOME", site.path("hub"))
        .env_remove("HF_HUB_CACHE");
    let said = crate::rig::Ran::from(command.output().unwrap()).failed();
    assert!(said.contains("HF_HUB_OFFLINE") && said.contains("none"), "{said}");
}

#[test]
fn check_passes_the_examples_and_fails_on_a_bad_file_alone() {
    let site = Site::sqlite();
    let report = site.run(&["check", SKILLS, "--json"]).json();
    assert_eq!((&report["skills"], &report["errors"], &report["warnings"]), (&json!(21), &json!([]), &json!([])));
    site.write("skills/a.yaml", "name: a\ndescription: Does things.\ntimout: 3")
        .write("skills/b.json", skill("weather").to_string());
    let said = site.run(&["check", "skills"]).failed();
    assert!(said.contains("a.yaml:3") && said.contains("`timeout`") && said.contains("skills: 1"), "{said}");
}

#[test]
fn check_with_a_base_fails_only_what_changed() {
    let site = Site::sqlite();
    for folder in ["base", "head"] {
        site.write(&format!("{folder}/a.json"), skill("weather").to_string());
        site.write(&format!("{folder}/b.json"), with(skill("weather"), json!({"name": "old_twin"})).to_string());
    }
    assert_eq!(site.run(&["check", "head", "--json"]).json()["overlaps"][0]["skills"], json!(["old_twin", "weather"]));
    site.write("head/c.json", skill("payroll").to_string()).run(&["check", "head", "--base", "base"]).ok();
    site.write("head/d.json", with(skill("payroll"), json!({"name": "payslip"})).to_string());
    assert!(site.run(&["check", "head", "--base", "base"]).failed().contains("distinct_from"));
    site.run(&["check", "head", "--base", "base", "--confirm"]).ok();
}

#[test]
fn apply_publishes_in_dependency_order_and_skips_what_is_unchanged() {
    let site = Site::new();
    site.write("more/a.json", with(skill("flights"), json!({"dependencies": {"skills": ["weather"]}})).to_string());
    site.write("more/z.json", skill("weather").to_string());
    assert_eq!(site.run(&["skills", "apply", SKILLS, "more"]).ok().matches(": registered").count(), 23);
    assert_eq!(site.run(&["skills", "apply", SKILLS, "more"]).ok().matches(": unchanged").count(), 23);
    assert!(site.run(&["skills", "list", "--awaiting-approval"]).ok().contains("unit_convert"));
    site.run(&["skills", "approve", "unit_convert"]).ok();
    assert!(site.run(&["invoke", "unit_convert", "value=1", "from_unit=km", "to_unit=m"]).ok().contains("1000"));
    assert!(site.run(&["audit", "--subject", "unit_convert"]).ok().contains("approve"));
}

#[test]
fn a_new_skill_runs_as_the_command_says() {
    let site = Site::sqlite();
    site.run(&["new", "skills/word_count"]).ok();
    let answer = site.run(&["invoke", "word_count", r#"{"text": "a b=c"}"#, "--skills", "skills", "--json"]).json();
    assert_eq!(answer["data"], json!({"words": 2, "characters": 5}));
    assert!(site.run(&["invoke", "word_count", "--skills", "skills"]).failed().contains("`text`"));
    assert!(site.run(&["new", "skills/word_count"]).failed().contains("exists"));
}

#[test]
fn the_openapi_file_is_what_the_server_has() {
    let generated = Site::sqlite().run(&["openapi"]).ok();
    let committed = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/openapi.json")).unwrap();
    assert!(generated == committed, "run: cargo run -- openapi > docs/openapi.json");
}
