use jobdeck_model::{Json, Token};
use leptos::prelude::*;

/// Highlighted JSON. It makes an element of each token, so it is for small values.
#[component]
pub(crate) fn JsonView(json: Json) -> AnyView {
    let tokens = json.pretty_tokens();
    let span = |run: &[(Token, &str)]| {
        let class = match run[0].0 {
            Token::Key => "key",
            Token::String => "string",
            Token::Number | Token::Literal => "scalar",
            _ => "mark",
        };
        let text: String = run.iter().map(|(_, text)| *text).collect();
        view! { <span class=class>{text}</span> }
    };
    let spans = tokens.chunk_by(|one, next| one.0 == next.0).map(span).collect_view();
    view! { <pre class="json" tabindex="0">{spans}</pre> }.into_any()
}
