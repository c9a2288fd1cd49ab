use serde_json::{Value, json};
use skillroute::error::{Code, Error};
use skillroute::skill::arguments::Validator;

use crate::{assert_says, skill_with};

fn prepare(parameters: &Value, arguments: Value) -> Result<Value, Error> {
    Validator::new(&skill_with(parameters.clone())).unwrap().prepare(arguments).map(Value::Object)
}

#[test]
fn repairs_lose_nothing() {
    let integers = json!({"type": "array", "items": {"type": "integer"}});
    let repairs = [
        (json!("integer"), json!(" 23"), json!(23)),
        (json!("integer"), json!(2.0), json!(2)),
        (json!("integer"), json!("9007199254740993"), json!(9007199254740993_u64)),
        (json!("number"), json!("2.70"), json!(2.7)),
        (json!("boolean"), json!("True"), json!(true)),
        (json!("string"), json!(12306), json!("12306")),
        (json!("array"), json!("北京，上海, Oslo"), json!(["北京", "上海", "Oslo"])),
        (integers.clone(), json!("1, 2"), json!([1, 2])),
        (integers.clone(), json!("[1, \"2\"]"), json!([1, 2])),
        (integers, json!(7), json!([7])),
        (json!({"type": "object", "properties": {"n": "integer"}}), json!("{\"n\": \"1\"}"), json!({"n": 1})),
        (json!({"enum": ["buy", "sell"]}), json!("BUY"), json!("buy")),
        (json!({"enum": [1, 2]}), json!("2"), json!(2)),
        (json!({"anyOf": [{"type": "integer"}, {"type": "null"}]}), json!("5"), json!(5)),
        (json!({"type": ["integer", "string"]}), json!("5"), json!("5")),
        (json!({"type": ["integer", "null"]}), json!(null), json!(null)),
    ];
    for (schema, sent, received) in repairs {
        assert_eq!(prepare(&json!({"a": schema}), json!({"a": sent})), Ok(json!({"a": received})));
    }
}

#[test]
fn what_would_lose_something_is_refused() {
    let refusals = [
        ("integer", json!("2.7")),
        ("integer", json!(2.7)),
        ("integer", json!("007")),
        ("integer", json!("123456789012345678901234567890")),
        ("integer", json!("2.00000000000000000001")),
        ("integer", json!(true)),
        ("number", json!("1,5")),
        ("number", json!("NaN")),
        ("number", json!("1e-999")),
        ("boolean", json!("maybe")),
        ("string", json!(["a"])),
        ("array", json!("[1, 2")),
    ];
    for (kind, sent) in refusals {
        let error = prepare(&json!({"a": kind}), json!({"a": sent})).expect_err(&sent.to_string());
        assert_eq!((error.code, &error.details["field"]), (Code::InvalidArguments, &json!("a")));
        assert_says(error, kind);
    }
}

#[test]
fn arguments_are_unwrapped() {
    let inner = json!({"n": 1});
    let wrapped =
        [json!(inner.to_string()), json!({"params": inner}), json!({"params": inner.to_string(), "skill": "sample"})];
    for sent in wrapped {
        assert_eq!(prepare(&json!({"n": "integer"}), sent), Ok(inner.clone()));
    }
    assert_eq!(prepare(&json!({"params": "object"}), json!({"params": inner})), Ok(json!({"params": inner})));
    assert_eq!(prepare(&json!({}), json!("")), Ok(json!({})));
    assert_says(prepare(&json!({}), json!("{\"n\": ")).unwrap_err(), "not valid JSON");
}

#[test]
fn defaults_are_filled_unless_the_schema_refuses_them() {
    let parameters = json!({
        "side": {"enum": ["buy", "sell"], "default": "buy"},
        "limit": {"type": "integer", "default": "10"},
        "unit": {"enum": ["kg"], "default": ""},
        "note": {"type": "string", "default": null},
    });
    assert_eq!(prepare(&parameters, json!({"side": null})), Ok(json!({"side": "buy", "limit": 10})));
}

#[test]
fn only_declared_arguments_pass() {
    let sent = json!({"city": "Oslo", "conversation": "all of it"});
    assert_eq!(prepare(&json!({"city": "string"}), sent.clone()), Ok(json!({"city": "Oslo"})));
    for open in [json!({"type": "object"}), json!({"properties": {"city": {}}, "additionalProperties": true})] {
        assert_eq!(prepare(&open, sent.clone()), Ok(sent.clone()));
    }
    let closed = json!({"properties": {"city": {}}, "additionalProperties": false});
    assert_says(prepare(&closed, sent).unwrap_err(), "no argument `conversation`");
    assert_says(
        prepare(&json!({"max_price": "number"}), json!({"maxPrice": 5})).unwrap_err(),
        "did you mean `max_price`?",
    );
}

#[test]
fn an_error_names_every_field_and_repeats_no_value() {
    let parameters = json!({
        "city": {"type": "string", "required": true},
        "side": {"enum": ["a", "b", "c", "d", "e"]},
        "stops": {"type": "array", "items": {"properties": {"days": {"type": "integer", "minimum": 1}}}},
    });
    let error = prepare(&parameters, json!({"side": "hunter2", "stops": [{"days": 0}]})).unwrap_err();
    for part in [
        "`city` is required (string)",
        r#"`side` must be one of ["a","b","c","d","e"]"#,
        "`stops.0.days` is less than the minimum of 1",
    ] {
        assert_says(&error, part);
    }
    assert!(!error.message.contains("hunter2"));
}

#[test]
fn patterns_with_look_arounds_are_enforced_and_none_runs_away() {
    let parameters =
        json!({"a": {"pattern": "^(?!\\.)[\\w.]+$"}, "b": {"pattern": "^(a+)+$"}, "c": {"pattern": "^(?=a)(a+)+\\1$"}});
    assert!(prepare(&parameters, json!({"a": "x.y"})).is_ok());
    let hostile = "a".repeat(5_000) + "!";
    for sent in [json!({"a": ".x"}), json!({"b": hostile}), json!({"c": hostile})] {
        assert!(prepare(&parameters, sent).is_err());
    }
}

#[test]
fn a_recursive_schema_ends() {
    let parameters = json!({"properties": {"list": {"type": "array", "items": {"$ref": "#/properties/list"}}}});
    assert!(prepare(&parameters, json!({"list": 1})).is_err());
    let endless = json!({"properties": {"a": {"$ref": "#", "default": {}}, "b": {"$ref": "#", "default": {}}}});
    assert!(prepare(&endless, json!({})).is_ok());
}

#[test]
fn branches_that_double_at_each_level_do_not_run_away() {
    let branch = json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}});
    let parameters =
        json!({"properties": {"next": {"$ref": "#/$defs/node"}}, "$defs": {"node": {"anyOf": [branch, branch]}}});
    let nested = |depth, leaf| (0..depth).fold(leaf, |inner, _| json!({"next": inner}));
    assert!(prepare(&parameters, nested(10, json!({}))).is_ok());
    assert_eq!(prepare(&parameters, nested(60, json!(1))).unwrap_err().code, Code::InvalidArguments);
}

#[test]
fn a_long_chain_at_each_level_does_not_overflow_the_stack() {
    let link = |n: usize| (format!("d{n}"), json!({"$ref": format!("#/$defs/d{}", n + 1)}));
    let last = ("d90".into(), json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/d0"}}}));
    let definitions: serde_json::Map<_, _> = (0..90).map(link).chain([last]).collect();
    for depth in [3, 120] {
        let sent = (0..depth).fold(json!(1), |inner, _| json!({"next": inner}));
        assert!(prepare(&json!({"$ref": "#/$defs/d0", "$defs": definitions}), sent).is_err());
    }
}
