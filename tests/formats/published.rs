//! Other people's skills, tools and APIs, and the providers' own SDKs.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use skillroute::error::Code;
use skillroute::import::{self, Severity};
use skillroute::providers::search::{self, SearchCall};
use skillroute::providers::{Definition, Format, ToolCall, count_tokens, tool_name, tools_json, tools_tokens};
use skillroute::skill::Skill;
use skillroute::skill::arguments::Validator;

use crate::calls::calls;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn shared(path: &str) -> PathBuf {
    Path::new(ROOT).join("../shared").join(path)
}

fn load(path: PathBuf) -> Vec<Skill> {
    let import = import::read(&[path]).unwrap();
    assert_eq!(import.problems.iter().find(|problem| problem.severity == Severity::Error), None);
    import.skills.into_iter().map(|found| found.skill).collect()
}

fn catalogs() -> Vec<Vec<Skill>> {
    let sets =
        std::fs::read_dir(shared("evalsets")).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    sets.chain([shared("samples")]).map(load).collect()
}

#[test]
#[ignore = "needs ../shared"]
fn every_sample_loads() {
    for (path, count) in [("skills", 34), ("mcp", 50), ("openapi", 19 + 8 + 69)] {
        let skills = load(shared("samples").join(path));
        assert_eq!(skills.len(), count, "{path}");
        skills.iter().for_each(|skill| assert_eq!(skill.validate(), Ok(()), "{}", skill.name));
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_published_tool_can_be_called_and_counted() {
    for catalog in catalogs() {
        let names: std::collections::HashSet<_> = catalog.iter().map(|skill| tool_name(&skill.name)).collect();
        assert!(!catalog.is_empty() && names.len() == catalog.len());
        for (skills, format) in catalog.chunks(8).zip(Format::ALL.into_iter().cycle()) {
            skills.iter().for_each(|skill| assert_eq!(Validator::new(skill).err(), None, "{}", skill.name));
            let definitions: Vec<_> = skills.iter().map(|skill| Definition::full(skill, format)).collect();
            let list: Vec<_> = definitions.iter().collect();
            assert_eq!(tools_tokens(format, &list), count_tokens(tools_json(format, &list).get()));
        }
    }
}

#[test]
#[ignore = "needs ../shared, and SKILLROUTE_TEST_PYTHON with openai, anthropic, google-genai and mcp"]
fn every_shape_is_valid_for_its_sdk() {
    let python = std::env::var("SKILLROUTE_TEST_PYTHON").expect("SKILLROUTE_TEST_PYTHON names a Python with the SDKs");
    let script = Path::new(ROOT).join("tests/formats/sdk_types.py");
    let mut checker = Command::new(python).arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut sent) = (BufWriter::new(checker.stdin.take().unwrap()), 0);
    let mut send = |format: Format, kind: &str, value: &dyn std::fmt::Display| {
        writeln!(input, "[{}, \"{kind}\", {value}]", json!(format)).unwrap();
        sent += 1;
    };
    for skill in catalogs().iter().flatten() {
        for format in Format::ALL {
            send(
                format,
                "tools",
                &tools_json(format, &[&Definition::full(skill, format), &Definition::compact(skill, format)]),
            );
        }
    }
    let picture = json!({"content": [{"type": "image", "mimeType": "image/png", "data": "AAAA"}]});
    let failure = Code::Timeout.error("It took too long.");
    for (call, format) in calls().iter().zip(Format::ALL) {
        for result in [Ok(&json!({"rate": 7})), Ok(&json!("text")), Ok(&Value::Null), Ok(&picture), Err(&failure)] {
            send(format, "result", &ToolCall::read(call).unwrap().answer(result));
        }
        send(format, "result", &SearchCall::read(call).unwrap().answer(&[(search::NAME, &search::definition(format))]));
    }
    let native =
        SearchCall::read(&json!({"type": "tool_search_call", "call_id": "c", "arguments": {"query": "fx"}})).unwrap();
    send(native.format(), "search", &native.answer(&[(search::NAME, &search::definition(native.format()))]));
    drop(input);
    let output = checker.wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), format!("{sent} valid"));
}
