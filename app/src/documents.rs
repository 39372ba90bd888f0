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

/// What the sign-in page offers.
#[derive(Debug, Default)]
pub struct SignIn {
    /// Where signing in leads.
    pub next: String,
    /// The address that begins single sign-on.
    pub sso: Option<String>,
    pub takes_password: bool,
    /// The name that was typed.
    pub name: String,
    pub password_refusal: Option<String>,
    pub sso_refusal: Option<String>,
}

fn alert(cause: Option<String>) -> AnyView {
    cause.map(|cause| view! { <p class="field-error" role="alert">{cause}</p> }).into_any()
}

/// A plain form, which needs no script.
pub fn sign_in(assets: Assets, offer: SignIn) -> String {
    let SignIn { next, sso, takes_password, name, password_refusal, sso_refusal } = offer;
    let (has_name, has_sso) = (!name.is_empty(), sso.is_some());
    let by_password = view! {
        {has_sso.then(|| view! { <p class="divider quiet">"or"</p> })}
        <div class="field">
            <label for="name">"Name"</label>
            <input id="name" name="name" value=name autocomplete="username" autocapitalize="none" required autofocus=!has_name && !has_sso />
        </div>
        <div class="field">
            <label for="password">"Password"</label>
            <input id="password" name="password" type="password" autocomplete="current-password" required autofocus=has_name />
            {alert(password_refusal)}
        </div>
        <button class=(!has_sso).then_some("primary")>"Sign in"</button>
    }
    .into_any();
    let by_sso = sso
        .map(|address| view! { <a class="button primary" href=address>"Continue with single sign-on"</a> });
    let body = view! {
        <main class="sign-in">
            <Brand />
            <form class="panel fields" method="post" action=paths::login(&next)>
                <h1>"Sign in"</h1>
                {alert(sso_refusal)}
                {by_sso}
                {takes_password.then_some(by_password)}
                {(!takes_password && !has_sso).then(|| view! {
                    <p>"This server takes your name from the proxy that signs people in. Open it at that proxy’s address."</p>
                })}
            </form>
            {takes_password.then(|| view! {
                <p class="quiet">"Whoever runs this server sets passwords, with " <code>"jobdeck user"</code> "."</p>
            })}
        </main>
    };
    document(assets, "Sign in · Jobdeck", None, body.into_any()).into_view().to_html()
}

/// For someone who is known through single sign-on, and has no role. `again` begins a sign-in as someone else.
pub fn no_role(assets: Assets, name: String, again: Option<String>) -> String {
    let body = view! {
        <main class="sign-in">
            <Brand />
            <section class="panel fields">
                <h1>"No access"</h1>
                <p role="alert">"You signed in as " <strong>{name}</strong> ", and that account has no role in Jobdeck."</p>
                <p class="quiet">"Ask whoever runs this server to add you to a group that has one."</p>
                {again.map(|address| view! { <a class="button" href=address>"Use another account"</a> })}
            </section>
        </main>
    };
    document(assets, "No access · Jobdeck", None, body.into_any()).into_view().to_html()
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
