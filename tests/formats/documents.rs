use serde::Deserialize;
use serde_json::{Value, json};
use skillroute::document;

use crate::{assert_says, import_of, names};

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rules {
    rules: Vec<Rule>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    project: String,
}

#[test]
fn a_misspelt_key_has_its_line_its_path_and_the_right_key() {
    let yaml = "rules:\n  - project: a\n  - projcet: b\n";
    let json = "{\"rules\": [\n\t{\"project\": \"a\"},\n\t{\"projcet\": \"b\"}]}";
    for text in [yaml, json, &format!("\u{feff}{}", yaml.replace('\n', "\r\n"))] {
        let error = document::parse::<Rules>(text).unwrap_err();
        assert_says(&error, "did you mean `project`?");
        assert_eq!((&error.details["line"], &error.details["field"]), (&json!(3), &json!("rules[1].projcet")));
    }
}

#[test]
fn json_may_have_comments_and_trailing_commas() {
    let text = "// settings\n{\"url\": \"http://a/*b*/,]\", /* why */ \"list\": [1, 2, // last\n],}";
    assert_eq!(document::parse::<Value>(text).unwrap(), json!({"url": "http://a/*b*/,]", "list": [1, 2]}));
    let error = document::parse::<Value>("{\n/* one\ntwo */\n\"a\": 1 \"b\": 2}").unwrap_err();
    assert_eq!(error.details["line"], 4);
}

#[test]
fn yaml_does_not_guess_at_scalars() {
    let value: Value = document::parse("{country: no, code: 007, size: 1_000, on: true}").unwrap();
    assert_eq!(value, json!({"country": "no", "code": "007", "size": "1_000", "on": true}));
    assert_says(document::parse::<Value>("a: 1\na: 2\n").unwrap_err(), "duplicate");
}

#[test]
fn a_bad_line_does_not_stop_the_others() {
    let text = "\u{feff}{\"project\": \"a\"}\r\n\r\n{\"project\": \r\n{\"project\": \"b\"}";
    let lines: Vec<_> = document::lines::<Rule>(text).map(|(line, rule)| (line, rule.is_ok())).collect();
    assert_eq!(lines, [(1, true), (3, false), (4, true)]);
}

#[test]
fn deep_nesting_is_refused() {
    let indented: String = (0..1_000).map(|depth| format!("{}a:\n", " ".repeat(depth))).collect();
    for text in [
        "[".repeat(100_000),
        format!("/**/{}", "[".repeat(100_000)),
        "{a: ".repeat(100_000),
        "- ".repeat(100_000),
        indented,
    ] {
        assert_says(document::parse::<Value>(&text).unwrap_err(), "nested");
    }
}

#[test]
fn aliases_work_and_cannot_multiply_a_document() {
    assert_eq!(document::parse::<Value>("a: &x {k: 1}\nb: {<<: *x, j: 2}").unwrap()["b"], json!({"k": 1, "j": 2}));
    let levels = (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    let many_nodes = format!("a0: &a0 [x]\n{}", levels.collect::<String>());
    let many_bytes = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(10_000));
    for text in [many_nodes, many_bytes] {
        assert_says(document::parse::<Value>(&text).unwrap_err(), "aliases");
    }
}

#[test]
fn only_a_close_word_is_a_hint() {
    let known = ["timeout", "tags", "env_vars", "id"];
    let hints = ["timeuot", "tag", "envVars", "ID", "license", "at"].map(|word| document::nearest(word, known));
    assert_eq!(hints, [Some("timeout"), Some("tags"), Some("env_vars"), Some("id"), None, None]);
}

#[test]
fn every_kind_of_line_end_reads_alike() {
    for end in ["\n", "\r\n", "\r"] {
        let text = ["// two tools", r#"{"name": "a"}"#, "", r#"{"name": "b"}"#, "{"].join(end);
        let import = import_of(&[("tools.jsonl", &text)]);
        let faulty: Vec<_> = import.problems.iter().map(|problem| problem.line).collect();
        assert_eq!((names(&import), faulty), (vec!["a", "b"], vec![Some(5)]), "{end:?}");
    }
}

#[test]
fn the_usual_faults_of_json_are_named() {
    for number in ["NaN", "Infinity", "-Infinity"] {
        let text = format!("{{\"名\": 1,\n\"最大\": {number}}}");
        assert_says(document::parse::<Value>(&text).unwrap_err(), "JSON has no NaN or Infinity");
    }
    assert_says(document::lines::<Value>("```json\n{}").next().unwrap().1.unwrap_err(), "Markdown fence");
    assert_says(document::parse::<Vec<usize>>("[\"2\"]").unwrap_err(), "expected a whole number");
    assert_says(document::parse::<Rules>("rules: shop").unwrap_err(), "expected a list");
    assert_says(document::parse::<Rules>("").unwrap_err(), "expected a mapping");
}
