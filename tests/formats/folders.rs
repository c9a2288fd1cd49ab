use serde_json::json;
use skillroute::import::{self, Severity};

use crate::{FORM_1, FORM_2, SKILL_MD, assert_says, folder_of, import_of, names};

#[test]
fn every_providers_list_gives_the_same_skill() {
    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    let upper = json!({"type": "OBJECT", "properties": {"city": {"type": "STRING"}}});
    let tool = |key: &str, schema| json!({"name": "weather", "description": "Forecast.", key: schema});
    let lists = [
        json!({"tools": [tool("inputSchema", &schema)]}),
        json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": [tool("inputSchema", &schema)]}}),
        json!([tool("input_schema", &schema)]),
        json!([{"type": "function", "function": tool("parameters", &schema)}]),
        json!([{"type": "function", "name": "weather", "description": "Forecast.", "parameters": schema}]),
        json!([{"functionDeclarations": [tool("parameters", &upper)]}]),
        tool("inputSchema", &schema),
    ];
    let expected = import::tool(&tool("inputSchema", &schema)).unwrap().unwrap();
    for list in lists {
        for (file, text) in [("a.json", format!("{list:#}")), ("a.jsonl", list.to_string())] {
            let import = import_of(&[(file, &text)]);
            assert_eq!(import.problems, [], "{text}");
            assert_eq!(
                import.skills.iter().map(|found| &found.skill).collect::<Vec<_>>(),
                [&expected],
                "{file}: {text}"
            );
        }
    }
}

#[test]
fn tools_that_are_not_functions_are_none() {
    let tools =
        [json!({"type": "web_search"}), json!({"type": "bash_20250124", "name": "bash"}), json!({"googleSearch": {}})];
    assert!(tools.iter().all(|tool| import::tool(tool) == Ok(None)));
    assert_says(import::tool(&json!({"description": "Nameless."})).unwrap_err(), "`name`");
}

#[test]
fn an_mcp_tool_keeps_its_annotations_and_meta() {
    let tool = json!({"name": "ls", "inputSchema": {}, "annotations": {"readOnlyHint": true}, "_meta": {"ui": 1}});
    let skill = import::tool(&tool).unwrap().unwrap();
    assert!(skill.read_only && skill.idempotent);
    assert_eq!(skill.mcp.unpack()["_meta"], json!({"ui": 1}));
}

#[test]
fn a_bad_file_or_tool_has_its_line_and_stops_nothing() {
    let import = import_of(&[
        ("a.yaml", "name: a\ndescription: Use for: anything\n"),
        ("b.yaml", "name: b\n\ndescripton: Misspelt.\n"),
        ("c.jsonl", "{\"name\": \"c\", \"inputSchema\": {}}\n{\"name\": \n{\"name\": \"c2\"}\n"),
        ("d.json", "[\n{\"name\": \"d\", \"inputSchema\": {}},\n\n{\"inputSchema\": {}}\n]"),
        ("e.yaml", "name: d\ndescription: Again.\n"),
        ("f/skill.yaml", ""),
    ]);
    assert_eq!(names(&import), ["c", "c2", "d"]);
    let places =
        import.problems.iter().map(|it| (it.file.file_name().unwrap().to_str().unwrap(), it.line, it.severity));
    let expected = [
        ("a.yaml", Some(2)),
        ("b.yaml", Some(3)),
        ("c.jsonl", Some(2)),
        ("d.json", Some(4)),
        ("e.yaml", Some(1)),
        ("skill.yaml", None),
    ];
    assert_eq!(places.collect::<Vec<_>>(), expected.map(|(file, line)| (file, line, Severity::Error)));
}

#[test]
fn what_is_missing_is_a_warning_and_the_skill_stays() {
    let import = import_of(&[("fx/skill.yaml", FORM_1), ("invoice.yml", FORM_2)]);
    assert_eq!(names(&import), ["fx_rate", "invoice_lookup"]);
    assert_eq!(import.problems.len(), 4);
    for (problem, missing) in
        import.problems.iter().zip(["skill_fx.py", "customer_resolve", "tax_table", "invoice_search"])
    {
        assert_eq!(problem.severity, Severity::Warning);
        assert_says(problem, missing);
    }
}

#[test]
fn unrelated_files_are_passed_over_unless_named() {
    let lookalike = r#"{"name": "app", "description": "An app.", "version": "1.0.0"}"#;
    let folder = folder_of(&[
        ("package.json", lookalike),
        ("cases.jsonl", r#"{"query": "hello", "expect": []}"#),
        ("products.json", r#"[{"name": "Tea", "description": "Green."}]"#),
        ("ci.yml", "name: CI\non: push\njobs: {}"),
        (".git/a.json", lookalike),
        ("node_modules/x/skill.json", lookalike),
        ("pdf/SKILL.md", SKILL_MD),
        ("pdf/data.json", lookalike),
        ("pdf/assets/template.yaml", FORM_2),
        ("pdf/forms/Skill.md", "# Forms\n\nLists a form's\nfields.\n\nMore."),
    ]);
    let import = import::read(&[folder.path().into(), folder.path().join("pdf")]).unwrap();
    assert_eq!(names(&import), ["pdf", "forms"]);
    assert_eq!(import.skills[0].folder, Some(folder.path().join("pdf")));
    assert_eq!(import.skills[1].skill.description, "Lists a form's fields.");
    assert!(import.problems.iter().all(|problem| problem.skill.as_deref() == Some("forms")));
    assert_says(&import::read_file(&folder.path().join("ci.yml"), true).problems[0], "not a manifest");
    assert_says(import::read(&[folder.path().join("absent")]).unwrap_err(), "absent");
}

#[test]
fn a_file_that_is_not_utf8_says_so() {
    let folder = folder_of(&[]);
    std::fs::write(folder.path().join("a.yaml"), b"name: a\ndescription: \xb2\xe9\xd1\xaf").unwrap();
    assert_says(&import::read(&[folder.path().into()]).unwrap().problems[0], "save it as UTF-8");
}

#[test]
fn an_archive_given_as_a_file_of_skills_says_what_to_do() {
    let folder = folder_of(&[]);
    std::fs::write(folder.path().join("fx.zip"), crate::archives::zip(&[("skill.yaml", FORM_1)])).unwrap();
    assert_says(&import::read(&[folder.path().join("fx.zip")]).unwrap().problems[0], "unpack it");
}

#[cfg(unix)]
#[test]
fn links_are_followed_once() {
    let (elsewhere, folder) = (folder_of(&[("SKILL.md", SKILL_MD)]), folder_of(&[]));
    std::os::unix::fs::symlink(elsewhere.path(), folder.path().join("pdf")).unwrap();
    std::os::unix::fs::symlink(folder.path(), folder.path().join("loop")).unwrap();
    let import = import::read(&[folder.path().into()]).unwrap();
    assert_eq!((names(&import), import.problems.len()), (vec!["pdf"], 0));
}

#[test]
fn a_manifest_in_the_given_folder_hides_no_other_skill() {
    let import = import_of(&[("skill.yaml", FORM_1), ("billing/invoice.yaml", FORM_2)]);
    assert_eq!(names(&import), ["invoice_lookup", "fx_rate"]);
}
