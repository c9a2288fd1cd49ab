use serde_json::{Value, json};
use skillroute::error::Code;
use skillroute::providers::search::{self, SearchCall};
use skillroute::providers::{Definition, Format, ToolCall};

use crate::definitions::value;
use crate::{assert_says, skill_with};

/// A call of `find` with a query, in the order of [`Format::ALL`].
pub fn calls() -> [Value; 5] {
    let arguments = json!({"query": "fx"});
    [
        json!({"id": "c1", "type": "function", "function": {"name": "find", "arguments": arguments.to_string()}}),
        json!({"id": "fc_9", "call_id": "c1", "type": "function_call", "name": "find", "arguments": arguments.to_string()}),
        json!({"id": "c1", "type": "tool_use", "name": "find", "input": arguments}),
        json!({"text": null, "function_call": {"id": "c1", "name": "find", "args": arguments}}),
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "find", "arguments": arguments}}),
    ]
}

#[test]
fn a_result_comes_back_in_the_calls_own_shape() {
    let (data, text) = (json!({"rate": 7}), r#"{"rate":7}"#);
    let answers = [
        json!({"role": "tool", "tool_call_id": "c1", "content": text}),
        json!({"type": "function_call_output", "call_id": "c1", "output": text}),
        json!({"type": "tool_result", "tool_use_id": "c1", "content": text, "is_error": false}),
        json!({"functionResponse": {"id": "c1", "name": "find", "response": {"output": data}}}),
        json!({"content": [{"type": "text", "text": text}], "structuredContent": data, "isError": false}),
    ];
    for ((sent, format), answer) in calls().iter().zip(Format::ALL).zip(answers) {
        let call = ToolCall::read(sent).unwrap();
        assert_eq!((call.format, call.name.as_str(), call.answer(Ok(&data))), (format, "find", answer));
        let failed = call.answer(Err(&Code::InvalidArguments.error("`base` is required")));
        assert_says(&failed, "`base` is required");
        assert_eq!(
            failed["is_error"] == true || failed["isError"] == true,
            matches!(format, Format::Anthropic | Format::Mcp)
        );
    }
    assert_eq!(ToolCall::read(&json!({"skill": "find", "arguments": {}})), None);
}

#[test]
fn an_mcp_result_stays_whole_for_mcp_and_is_unwrapped_for_the_others() {
    let image = json!({"type": "image", "mimeType": "image/png", "data": "AAAA"});
    let result = json!({"content": [{"type": "text", "text": "No."}, image], "isError": true, "_meta": {"a": 1}});
    let [openai, _, anthropic, gemini, mcp] = calls().map(|call| ToolCall::read(&call).unwrap().answer(Ok(&result)));
    assert_eq!(openai["content"], "No.\n[image: image/png]");
    assert_eq!((&anthropic["content"][1]["source"]["data"], &anthropic["is_error"]), (&json!("AAAA"), &json!(true)));
    assert_eq!(gemini["functionResponse"]["response"], json!({"error": openai["content"]}));
    assert_eq!(mcp, result);
}

#[test]
fn a_search_is_answered_in_the_providers_own_way() {
    let answer = |sent: &Value| {
        let call = SearchCall::read(sent).unwrap();
        assert_eq!(call.query, "fx");
        let found = Definition::full(&skill_with(json!({})), call.format());
        (call.answer(&[("sample", &found)]), value(&found))
    };
    let [_, _, anthropic, _, mcp] = calls().map(|call| answer(&call));
    assert_eq!(anthropic.0["content"], json!([{"type": "tool_reference", "tool_name": "sample"}]));
    assert_eq!(mcp.0["structuredContent"]["tools"], json!([mcp.1]));
    let (output, tool) = answer(&json!({"type": "tool_search_call", "call_id": "s1", "arguments": {"goal": "fx"}}));
    let expected = json!({"type": "tool_search_output", "call_id": "s1", "execution": "client", "status": "completed", "tools": [tool]});
    assert_eq!(output, expected);
    assert_says(SearchCall::read(&calls()[2]).unwrap().answer(&[]), "No tool fits");
    assert_says(SearchCall::read(&json!({"name": search::NAME, "arguments": {}})).unwrap_err(), "`query` is required");
}

#[test]
fn the_search_tool_is_small_and_says_that_it_only_reads() {
    assert!(Format::ALL.iter().all(|format| search::definition(*format).tokens() < 80));
    assert_eq!(value(&search::definition(Format::Mcp))["annotations"]["readOnlyHint"], true);
}
