use axum::Json;
use jobdeck::console::AuditPage;

use super::extract::Parameters;
use super::{Caller, Reply};

pub const PARAMETERS: &[&str] = &["search", "limit", "cursor"];

pub async fn list(Caller { deck, .. }: Caller, parameters: Parameters) -> Reply<Json<AuditPage>> {
    parameters.allow(PARAMETERS)?;
    let (search, limit): (String, usize) =
        (parameters.get("search")?.unwrap_or_default(), parameters.count("limit")?.unwrap_or(50));
    Ok(Json(deck.audit_trail(&search, parameters.get("cursor")?, limit).await?))
}
