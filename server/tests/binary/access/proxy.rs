//! Sign-on by a proxy's header. OpenID Connect needs a browser, and is tested in `end2end/`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use jobdeck_testkit::TestStore;
use serde_json::json;

use super::bearer;
use crate::support::*;

fn config(trusted: &str) -> String {
    format!(
        r#"
        [queues.emails]
        [queues.billing-eu]
        [queues.vault]
        [sso]
        user_header = "X-User"
        roles_header = "X-Groups"
        trusted_proxies = ["{trusted}"]
        [sso.roles]
        staff = "viewer"
        mail = {{ role = "operator", queues = "emails" }}
        billing = {{ role = "Operator", queues = ["billing-*"] }}
        "#
    )
}

#[test]
fn a_header_counts_only_from_a_trusted_proxy_and_with_a_role() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, &config("127.0.0.0/8"));
    let list = |headers: &[(&str, &str)]| server.send("GET", "/api/v1/queues", headers, "");
    let zoe = [
        ("x-user", "zoe"),
        ("x-groups", "staff, mail"),
        ("x-groups", "billing"),
        ("authorization", "Bearer ey.J"),
    ];
    assert_eq!(each(&list(&zoe).json(), "name"), json!(["billing-eu", "emails"]));
    assert_eq!(server.send("POST", "/api/v1/queues/emails/pause", &zoe, "").json()["pause"]["by"], "zoe");
    let page = server.send("GET", "/", &zoe, "").text;
    assert!(page.contains("Your queues: billing-*,emails") && !page.contains("Sign out"));

    let outsider = [("x-user", "<b>eve"), ("x-groups", "admin")];
    list(&outsider).assert_problem(403, "<b>eve has no role");
    let page = server.send("GET", "/", &outsider, "");
    assert!(page.status == 403 && page.text.contains("&lt;b&gt;eve"));
    for nameless in [&[][..], &[("x-user", " "), zoe[1]], &[("x-user", "ana"), zoe[0], zoe[1]]] {
        assert_eq!(list(nameless).status, 401, "{nameless:?}");
    }
    let token = bearer(&store, "viewer");
    assert_eq!(list(&[("authorization", &token), outsider[0]]).status, 200);

    let wary = Server::start(&store, &config("192.0.2.1"));
    let forged = [zoe[0], zoe[1], ("x-forwarded-for", "192.0.2.1")];
    assert_eq!(wary.send("GET", "/api/v1/queues", &forged, "").status, 401);
}

#[test]
fn with_single_sign_on_and_no_user_it_listens_beyond_loopback() {
    let store = TestStore::sqlite();
    fs::write(store.folder().join("jobdeck.toml"), config("127.0.0.1")).unwrap();
    let mut serve = jobdeck(store.folder());
    serve.args(["serve", "--listen", "0.0.0.0:0"]).env("RUST_LOG", "error").stdout(Stdio::piped());
    let mut process = Process(serve.spawn().unwrap());
    let printed = BufReader::new(process.0.stdout.take().unwrap()).lines().next();
    assert!(printed.unwrap().unwrap().starts_with("Jobdeck is at"));
}
