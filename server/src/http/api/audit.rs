use axum::Json;
use jobdeck_admin::audit_trail;
use jobdeck_model::AuditPage;
use jobdeck_model::api::AuditQuery;

use super::extract::Parameters;
use super::{Caller, Reply};

pub async fn list(caller: Caller, Parameters(query): Parameters<AuditQuery>) -> Reply<Json<AuditPage>> {
    let (search, limit) = (query.search.unwrap_or_default(), query.page.limit.unwrap_or(50) as usize);
    Ok(Json(audit_trail::page(&caller.client, &search, query.page.cursor, limit).await?))
}
