use serde_json::json;
use skillroute::error::{Code, Error};
use skillroute::skill::{Entry, Skill, manifest};

use crate::{FORM_1, FORM_2, LIBRARY_API, SKILL_MD, assert_says, import_of, skill_with};

fn with(rest: &str) -> Result<(Skill, Vec<String>), Error> {
    let (skill, warnings) = manifest::parse(&format!("name: sample\ndescription: A sample.\n{rest}"))?;
    skill.validate().map(|()| (skill, warnings))
}

#[test]
fn form_2_loads_whole() {
    let (skill, warnings) = manifest::parse(FORM_2).unwrap();
    let expected = json!({
        "name": "invoice_lookup", "version": "2.1.0", "title": "发票查询",
        "description": "Finds an issued invoice and its download link.\nNot for refunds or for changing the billing address.",
        "examples": ["where is my March invoice?", "上个月的发票在哪里下载"], "not_for": ["I want my money back"],
        "distinct_from": {"receipt_lookup": "Receipts prove payment; this finds the invoice."},
        "entry": {"type": "http", "endpoint": "https://billing.example/invoices", "method": "POST", "headers": {}},
        "parameters": {
            "type": "object", "required": ["invoice_id"],
            "properties": {"invoice_id": {"type": "string", "description": "Ten digits"}},
        },
        "permissions": {"scopes": ["invoice:read"], "network": true, "env_vars": ["BILLING_TOKEN"]},
        "dependencies": {"customer_resolve": "*", "tax_table": "^1"},
        "tags": ["billing"], "maintainer": "team-billing", "timeout": 10, "idempotent": true, "fallback": "invoice_search",
    });
    assert_eq!(skill, serde_json::from_value(expected).unwrap());
    assert_eq!((skill.validate(), warnings), (Ok(()), vec![]));
}

#[test]
fn form_1_loads_whole() {
    let (skill, warnings) = manifest::parse(FORM_1).unwrap();
    let expected = json!({
        "name": "fx_rate", "description": "查询两种货币之间的汇率", "version": "1.0.3", "maintainer": "treasury",
        "tags": ["finance"], "permissions": {"network": true}, "timeout": 30,
        "entry": {"type": "python", "module": "skill_fx", "function": "run"},
        "parameters": {
            "type": "object", "required": ["base"],
            "properties": {"base": {"type": "string"}, "side": {"type": "string", "enum": ["buy", "sell"], "default": "buy"}},
        },
    });
    assert_eq!(skill, serde_json::from_value(expected).unwrap());
    assert_eq!((skill.validate(), warnings), (Ok(()), vec![]));
}

#[test]
fn a_skills_own_json_is_a_manifest() {
    let command = "name: c\ndescription: d\nentry: {command: [./run, -v]}";
    let files = [
        ("a.yaml", FORM_1),
        ("b.yaml", FORM_2),
        ("c.yaml", command),
        ("d.yaml", LIBRARY_API),
        ("e/SKILL.md", SKILL_MD),
    ];
    let skills = import_of(&files).skills;
    assert_eq!(skills.len(), 9);
    for found in skills {
        assert_eq!(manifest::parse(&serde_json::to_string(&found.skill).unwrap()), Ok((found.skill, vec![])));
    }
}

#[test]
fn the_way_a_file_is_saved_makes_no_difference() {
    for text in [FORM_1, FORM_2, SKILL_MD] {
        let saved = format!("\u{feff}\r\n{}\r\n", text.replace('\n', "\r\n"));
        assert_eq!(manifest::parse(&saved), manifest::parse(text));
    }
    assert_eq!(manifest::parse(&format!("---\n{FORM_2}---\n")), manifest::parse(FORM_2));
    assert_says(manifest::parse(&format!("---\n{FORM_2}---\n{FORM_1}")).unwrap_err(), "one document");
}

#[test]
fn values_are_read_as_they_were_meant() {
    let (skill, _) =
        with("version: 1.10\ntimeout: '30'\ntags: rail, 12306\nidempotent: yes\nexamples: one, whole\nfallback:\n")
            .unwrap();
    assert_eq!(skill.version.to_string(), "1.10.0");
    assert_eq!((skill.tags, skill.examples), (vec!["rail".into(), "12306".into()], vec!["one, whole".into()]));
    assert_eq!((skill.idempotent, skill.timeout), (true, Some(30.0)));
    let (skill, _) = with("entry: {type: local, command: python3 'my tool.py' --fast}").unwrap();
    assert_eq!(
        skill.entry,
        Some(Entry::Command { command: ["python3", "my tool.py", "--fast"].map(String::from).into() })
    );
    assert_eq!(skill.missing_entry_file(|_| false).as_deref(), Some("my tool.py"));
}

#[test]
fn parameters_may_be_named_like_keywords() {
    let flat = json!({"type": {"type": "str", "required": true}, "properties": {"type": "dict"}, "required": "bool"});
    let properties =
        json!({"type": {"type": "string"}, "properties": {"type": "object"}, "required": {"type": "boolean"}});
    assert_eq!(
        skill_with(flat).parameters.unpack(),
        json!({"type": "object", "properties": properties, "required": ["type"]})
    );
    let listed = skill_with(json!([{"name": "city", "type": "string", "required": true}]));
    assert_eq!(listed.parameters, skill_with(json!({"city": {"type": "string", "required": true}})).parameters);
}

#[test]
fn a_webhook_without_a_url_runs_its_module() {
    let (skill, warnings) = with("entrypoint: {module: hook, function: run, handler: webhook}").unwrap();
    assert_eq!(skill.entry, Some(Entry::Python { module: "hook".into(), function: "run".into() }));
    assert_says(&warnings[0], "no `url`");
}

#[test]
fn each_fault_names_its_field() {
    let faults = [
        ("permisions: {}", "permisions", "did you mean `permissions`?"),
        ("permissions: {netwrok: true}", "permissions.netwrok", "did you mean `network`?"),
        ("permissions: {filesystem: [../up]}", "permissions.filesystem", "absolute path"),
        ("entry: {type: htpp}", "entry.type", "did you mean `http`?"),
        ("entry: {type: http}", "entry.endpoint", "is required"),
        ("entry: {type: http, endpoint: 'file:///a'}", "entry.endpoint", "http://"),
        ("entry: {endpoint: 'https://a.example', headers: {Host: b}}", "entry.headers.Host", "not a header"),
        ("entry: {type: local, module: ../other}", "entry.module", "skill's folder"),
        ("entry: {type: local, command: a | b}", "entry.command", "no shell"),
        ("entry: {type: container, image: --privileged}", "entry.image", "not an image"),
        ("entry: {type: upstream}", "entry.type", "unknown value"),
        ("version: latest", "version", "such as 1.2.0"),
        ("timeout: 0", "timeout", "above 0"),
        ("dependencies: {skills: ['a@one']}", "dependencies", "not a range"),
        ("dependencies: {skils: [a]}", "dependencies.skils", "did you mean `skills`?"),
        ("parameters: {a: {type: strnig}}", "parameters.properties.a.type", "not a type"),
        ("parameters: {a: {type: string, pattern: '('}}", "parameters.properties.a.pattern", "not valid"),
        ("parameters: {type: array}", "parameters.type", "must be `object`"),
        ("parameters: {a: {$ref: 'other.json'}}", "parameters", "not in this schema"),
        ("parameters: {a: {$ref: '#/properties/b'}, b: {allOf: [{$ref: '#/properties/a'}]}}", "parameters", "loop"),
    ];
    for (rest, field, cause) in faults {
        let error = with(rest).expect_err(rest);
        assert_says(&error, cause);
        assert_eq!(
            (error.code, &error.details["step"], &error.details["field"]),
            (Code::InvalidSkill, &json!("format"), &json!(field))
        );
    }
    assert_eq!(with("\ntimeout: soon").unwrap_err().details["line"], 4);
    assert_says(Skill { name: "../up".into(), ..skill_with(json!({})) }.validate().unwrap_err(), "`name`");
}

#[test]
fn a_newer_form_is_refused_before_its_keys_are_judged() {
    let error = with("schema_version: 3\ntimeouts: {}").unwrap_err();
    assert_eq!(error.details["step"], "schema_version");
}

#[test]
fn a_foreign_key_only_warns() {
    let (_, warnings) = with("homepage: x\nx-team: y").unwrap();
    assert_eq!(warnings.len(), 1);
    assert_says(&warnings[0], "`homepage`");
}

#[test]
fn a_key_that_the_entrys_type_does_not_read_warns() {
    for (entry, key) in [
        ("{type: webhook, url: 'https://a.example', headers: {X-Key: k}}", "`entry.headers`"),
        ("{image: tools, command: [convert]}", "`entry.command`"),
        ("{type: local, module: main, endpoint: 'https://a.example'}", "`entry.endpoint`"),
    ] {
        assert_says(with(&format!("entry: {entry}")).unwrap().1.concat(), key);
    }
}

#[test]
fn references_that_multiply_are_refused() {
    let level = |n: usize| (format!("d{n}"), json!({"anyOf": vec![json!({"$ref": format!("#/$defs/d{}", n + 1)}); 2]}));
    let definitions: serde_json::Map<_, _> = (0..40).map(level).chain([("d40".into(), json!({}))]).collect();
    assert_says(skill_with(json!({"$ref": "#/$defs/d0", "$defs": definitions})).validate().unwrap_err(), "multiply");
}

#[test]
fn an_unquoted_colon_does_not_drop_a_skill_md() {
    let text = "\u{feff}---\nName: gget\ndescription: Quick lookups: genes,\n  proteins\ntags: [bio]\nhint: [a] [b]\n---\nBody";
    let (skill, warnings) = manifest::parse(text).unwrap();
    assert_eq!((&*skill.name, &*skill.description, &*skill.body), ("gget", "Quick lookups: genes, proteins", "Body"));
    assert_eq!((skill.tags, skill.entry), (vec!["bio".into()], Some(Entry::Instructions)));
    assert_says(&warnings[0], "line 3");
}

#[test]
fn a_hash_does_not_cut_a_skill_md_description_short() {
    let (skill, _) =
        manifest::parse("---\nname: slack\ndescription: Posts to #general and #random\n---\nBody").unwrap();
    assert_eq!(skill.description, "Posts to #general and #random");
}
