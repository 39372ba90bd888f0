//! Requests' bodies: their limit, and the memory that they may take together.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::header;
use axum::middleware::Next;
use axum::response::Response;
use futures::{Stream, StreamExt};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Problem;

pub const LIMIT: usize = 32 * 1024 * 1024;
/// A body up to this size never waits for its turn.
const SMALL: usize = 256 * 1024;
/// The bytes of larger bodies that are handled at once. Each takes several times its size, with its reply.
static BUDGET: Semaphore = Semaphore::const_new(LIMIT + LIMIT / 2);
/// A large body has this long once it has its turn, so that a slow client cannot keep the others waiting.
const ARRIVES_WITHIN: Duration = Duration::from_secs(120);
const DISCARD_FOR: Duration = Duration::from_secs(10);

/// A request's body, whatever its content type says: `curl -d` claims to send a form.
pub struct Text(pub String);

impl<S: Send + Sync> FromRequest<S> for Text {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let text = String::from_request(request, state).await;
        text.map(Self).map_err(|refusal| Problem::new(refusal.status().as_u16(), refusal.body_text()))
    }
}

/// A large body's share of the budget, among its request's extensions.
#[derive(Clone)]
pub struct Share(Arc<Mutex<Option<SemaphorePermit<'static>>>>);

impl Share {
    /// For a handler that is done with the body and about to wait, so that other bodies do not wait with it.
    pub fn give_back(&self) {
        self.0.lock().take();
    }
}

/// A middleware that reads the body. A large one first waits for its share of the budget, and keeps that until its
/// reply has been handed over.
pub async fn receive(request: Request, next: Next) -> Result<Response, Problem> {
    let too_large = || Problem::new(413, "the request is larger than the limit of 32 MiB");
    let (mut head, body) = request.into_parts();
    let declared: Option<usize> =
        head.headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    if declared.is_some_and(|length| length > LIMIT) {
        return Err(too_large());
    }
    let (mut pieces, mut bytes) = (body.into_data_stream(), Vec::<u8>::new());
    let mut share: Option<(SemaphorePermit<'static>, Instant)> = None;
    while let Some(piece) = pieces.next().await {
        let piece = piece.map_err(|error| Problem::new(400, format!("the body did not arrive: {error}")))?;
        if bytes.len() + piece.len() > LIMIT {
            return Err(too_large());
        }
        if share.as_ref().is_some_and(|(_, since)| since.elapsed() > ARRIVES_WITHIN) {
            return Err(Problem::new(408, "the body took longer to arrive than the limit of 2 minutes"));
        }
        if share.is_none() && declared.unwrap_or(bytes.len() + piece.len()) > SMALL {
            let permit = BUDGET.acquire_many(declared.unwrap_or(LIMIT) as u32).await;
            share = permit.ok().map(|permit| (permit, Instant::now()));
            bytes.reserve_exact(declared.unwrap_or(0));
        }
        bytes.extend_from_slice(&piece);
    }
    let share = share.map(|(permit, _)| Share(Arc::new(Mutex::new(Some(permit)))));
    if let Some(share) = &share {
        head.extensions.insert(share.clone());
    }
    let response = next.run(Request::from_parts(head, bytes.into())).await;
    let Some(share) = share else { return Ok(response) };
    Ok(response.map(|reply| {
        Body::new(reply.map_frame(move |frame| {
            let _held = &share;
            frame
        }))
    }))
}

/// Many clients send their whole body before they read. If the connection were closed under them, they would see a
/// broken pipe and not the refusal. So the rest of a body that nobody wants is read and discarded, for a while.
pub async fn discard_unread(request: Request) -> Request {
    // A client that asks first sends nothing after a refusal.
    if request.body().is_end_stream() || request.headers().contains_key(header::EXPECT) {
        return request;
    }
    request.map(|body| Body::from_stream(DiscardOnDrop(Some(body.into_data_stream()))))
}

/// `None` once the body has ended.
struct DiscardOnDrop(Option<BodyDataStream>);

impl Stream for DiscardOnDrop {
    type Item = Result<Bytes, axum::Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let next = self.0.as_mut().map_or(Poll::Ready(None), |rest| rest.poll_next_unpin(context));
        if matches!(next, Poll::Ready(None | Some(Err(_)))) {
            self.0 = None;
        }
        next
    }
}

impl Drop for DiscardOnDrop {
    fn drop(&mut self) {
        if let Some(mut rest) = self.0.take() {
            tokio::spawn(tokio::time::timeout(DISCARD_FOR, async move {
                while let Some(Ok(_)) = rest.next().await {}
            }));
        }
    }
}
