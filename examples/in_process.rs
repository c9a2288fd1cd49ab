//! Routing inside your own program, with no server and no database: `cargo run --example in_process`.

use serde_json::json;
use skillroute::access::Caller;
use skillroute::catalog::Catalog;
use skillroute::error::Result;
use skillroute::route::{RouteRequest, route};
use skillroute::settings::Settings;

fn main() -> Result<()> {
    let skills = vec![concat!(env!("CARGO_MANIFEST_DIR"), "/skills").into()];
    let catalog = Catalog::load(Settings { skills, ..Settings::default() }.into())?;

    let (mut messages, mut state) = (Vec::new(), None);
    for (said, needed) in [("Where is my March invoice?", "invoice_lookup"), ("三斤是多少克", "unit_convert")] {
        messages.push(json!({"role": "user", "content": said}));
        let request = RouteRequest { messages: Some(messages.clone()), state, ..RouteRequest::default() };
        let answer = route(&catalog.snapshot(), &Caller::operator(), &request)?;

        // `answer.tools` is ready for the model's request.
        println!("{said} ({} tokens)", answer.tokens);
        for skill in &answer.skills {
            println!("  {:.2}  {}  {:?}", skill.score, skill.name, skill.reason);
        }
        assert!(answer.skills.iter().any(|skill| skill.name == needed));
        state = Some(answer.state);
    }
    Ok(())
}
