//! The whole HTML documents that the server sends.

use leptos::prelude::*;

use crate::paths;
use crate::shell::{App, Brand};

/// The addresses of the files that a page loads.
#[derive(Debug, Clone)]
pub struct Assets {
    pub style: String,
    pub icon: String,
    pub wasm: String,
    /// A module that hydrates the page.
    pub script: String,
}

fn document(assets: Assets, title: &'static str, script: Option<AnyView>, body: AnyView) -> impl IntoView {
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <meta name="color-scheme" content="light dark" />
                <link rel="icon" type="image/svg+xml" href=assets.icon />
                <link rel="stylesheet" href=assets.style />
                {script}
                // As a child, the text would be followed by a marker, which a title shows as it is.
                <title inner_html=title></title>
            </head>
            <body>{body}</body>
        </html>
    }
}

pub fn dashboard(assets: Assets) -> impl IntoView {
    let Assets { script, wasm, .. } = assets.clone();
    let script = view! { <script type="module" src=script data-wasm=wasm data-base=paths::base()></script> };
    document(assets, "Jobdeck", Some(script.into_any()), view! { <App /> }.into_any())
}

/// A plain form, which needs no script. `next` is where it leads.
pub fn sign_in(assets: Assets, name: String, next: &str, refusal: Option<String>) -> String {
    let has_name = !name.is_empty();
    let body = view! {
        <main class="sign-in">
            <Brand />
            <form class="panel fields" method="post" action=paths::login(next)>
                <h1>"Sign in"</h1>
                <div class="field">
                    <label for="name">"Name"</label>
                    <input id="name" name="name" value=name autocomplete="username" autocapitalize="none" required autofocus=!has_name />
                </div>
                <div class="field">
                    <label for="password">"Password"</label>
                    <input id="password" name="password" type="password" autocomplete="current-password" required autofocus=has_name />
                    {refusal.map(|cause| view! { <p class="field-error" role="alert">{cause}</p> })}
                </div>
                <button class="primary">"Sign in"</button>
            </form>
            <p class="quiet">"Whoever runs this server sets passwords, with " <code>"jobdeck user"</code> "."</p>
        </main>
    };
    document(assets, "Sign in · Jobdeck", None, body.into_any()).into_view().to_html()
}

/// What every page shows until the server has started. `step` says what it is doing.
pub fn starting(assets: Assets, step: String) -> String {
    let body = view! {
        <main class="sign-in">
            <Brand />
            <h1>"Starting"</h1>
            <p role="status">{step}</p>
            <p class="quiet">"This page opens by itself when the server is ready."</p>
        </main>
    };
    document(assets, "Starting · Jobdeck", None, body.into_any()).into_view().to_html()
}
