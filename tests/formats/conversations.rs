use serde_json::{Value, json};
use skillroute::providers::{called_tools, chosen_tools, conversation};
use skillroute_index::Role;

use crate::assert_says;

/// One conversation as OpenAI's two APIs, Anthropic and Gemini hold it.
pub fn conversations() -> [Value; 4] {
    let arguments = json!({"id": 7});
    [
        json!([
            {"role": "system", "content": "You book flights."},
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": "Hello", "tool_calls": null, "function_call": null},
            {"role": "user", "content": [{"type": "text", "text": "My invoice?"}, {"type": "image_url", "image_url": {}}]},
            {"role": "assistant", "content": null, "tool_calls": [{"type": "function", "function": {"name": "find", "arguments": arguments.to_string()}}]},
            {"role": "tool", "content": "{\"paid\":true}"},
        ]),
        json!([
            {"role": "developer", "content": "You book flights."},
            {"role": "user", "content": "Hi"},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hello"}]},
            {"role": "user", "content": [{"type": "input_text", "text": "My invoice?"}]},
            {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm"}]},
            {"type": "function_call", "name": "find", "arguments": arguments.to_string()},
            {"type": "function_call_output", "output": "{\"paid\":true}"},
        ]),
        json!([
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Hello"}]},
            {"role": "user", "content": "<system-reminder>Use git.</system-reminder>\nMy invoice?"},
            {"role": "assistant", "content": [{"type": "text", "text": "Looking."}, {"type": "tool_use", "name": "find", "input": arguments}]},
            {"role": "user", "content": [
                {"type": "tool_result", "content": [{"type": "text", "text": "{\"paid\":true}"}, {"type": "image", "source": {"data": "AAAA"}}]},
                {"type": "text", "text": "<system-reminder>Keep a list.</system-reminder>"},
            ]},
        ]),
        json!([
            {"parts": [{"text": "Hi"}]},
            {"role": "model", "parts": [{"text": "Hm", "thought": true}, {"text": "Hello"}]},
            {"role": "user", "parts": [{"text": "My invoice?", "function_call": null}]},
            {"role": "model", "parts": [{"functionCall": {"name": "find", "args": arguments}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "find", "response": {"paid": true}}}]},
        ]),
    ]
}

#[test]
fn every_providers_conversation_reads_the_same() {
    for messages in conversations() {
        let messages = messages.as_array().unwrap();
        let request = conversation(messages).unwrap();
        assert_eq!(request.query, "My invoice?");
        let history: Vec<_> = request.history.iter().map(|turn| (turn.role, turn.text.as_str())).collect();
        assert_eq!(history, [(Role::User, "Hi"), (Role::Assistant, "Hello")]);
        assert_eq!(request.evidence, [r#"find {"id":7}"#, r#"{"paid":true}"#]);
        assert_eq!(called_tools(messages), ["find"]);
    }
}

#[test]
fn words_beside_a_result_are_a_new_request() {
    let content = json!([{"type": "tool_result", "content": "Done."}, {"type": "text", "text": "Now the weather"}]);
    let request =
        conversation(&[json!({"role": "user", "content": "Pay"}), json!({"role": "user", "content": content})])
            .unwrap();
    assert_eq!((request.query.as_str(), request.evidence.len()), ("Now the weather", 0));
}

#[test]
fn a_long_result_is_bounded_and_a_long_request_is_whole() {
    let long = "很长".repeat(100_000);
    let request =
        conversation(&[json!({"role": "user", "content": long}), json!({"role": "tool", "content": long})]).unwrap();
    assert_eq!((request.query == long, request.evidence[0].chars().count()), (true, 2_000));
}

#[test]
fn a_system_prompt_alone_asks_for_nothing_and_a_bad_message_is_named() {
    let system = json!({"role": "system", "content": "You book flights."});
    assert_eq!(conversation(std::slice::from_ref(&system)).unwrap().query, "");
    assert_says(
        conversation(&[system, json!({"role": "usr", "content": "Hi"})]).unwrap_err(),
        "`messages[1]`: unknown role",
    );
}

#[test]
fn every_tool_choice_names_its_tool() {
    let named = json!({"type": "function", "function": {"name": "find"}});
    let choices = [
        json!({"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [named]}}),
        named,
        json!({"type": "function", "name": "find"}),
        json!({"type": "tool", "name": "find"}),
        json!({"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["find"]}}),
    ];
    choices.iter().for_each(|choice| assert_eq!(chosen_tools(choice), ["find"]));
    assert!(
        [json!("required"), json!({"type": "any"}), json!(null)].iter().all(|choice| chosen_tools(choice).is_empty())
    );
}
