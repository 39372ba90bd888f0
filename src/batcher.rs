//! Lets concurrent callers share one query or commit.

use jobdeck_model::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use tokio::sync::mpsc::error::SendError;
use tokio::sync::{mpsc, oneshot};

const MOST_PER_BATCH: usize = 1000;

/// Hands items to a task that is started when it is needed. So nothing runs, or stays open, while there is no work.
pub(crate) struct Inbox<T>(Mutex<Option<mpsc::UnboundedSender<T>>>);

impl<T> Default for Inbox<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Inbox<T> {
    /// If no task is taking items, `serve` starts one. It is given the first item, and ends by way of [`next_or_close`].
    pub(crate) fn send<F>(&self, item: T, serve: impl FnOnce(T, mpsc::UnboundedReceiver<T>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let mut sender = self.0.lock();
        let sent = match &*sender {
            Some(sender) => sender.send(item),
            None => Err(SendError(item)),
        };
        if let Err(SendError(item)) = sent {
            let (new, items) = mpsc::unbounded_channel();
            *sender = Some(new);
            tokio::spawn(serve(item, items));
        }
    }
}

/// The next item. If there is none, later ones go to a new task, so this one can end without stranding any.
pub(crate) async fn next_or_close<T>(items: &mut mpsc::UnboundedReceiver<T>) -> Option<T> {
    if items.is_empty() {
        items.close();
    }
    items.recv().await
}

/// The error for a caller whose task ended without answering, which takes a panic or the runtime's shutdown.
pub(crate) fn unanswered(_: oneshot::error::RecvError) -> Error {
    Error::new(ErrorKind::Unavailable, "the task that had the request has stopped")
}

/// Whatever arrives during one batch shares the next, so batches form under load and a lone item waits for nothing.
/// The work has a task of its own, so a caller that leaves cannot cut it short for the others.
pub struct Batcher<T, R>(Inbox<(T, oneshot::Sender<Result<R>>)>);

impl<T, R> Default for Batcher<T, R> {
    fn default() -> Self {
        Self(Inbox::default())
    }
}

impl<T: Send + 'static, R: Send + 'static> Batcher<T, R> {
    /// Every caller passes the same `work`. It returns each item's result in order, or an error for them all.
    pub async fn run<F>(&self, item: T, work: impl Fn(Vec<T>) -> F + Send + 'static) -> Result<R>
    where
        F: Future<Output = Result<Vec<Result<R>>>> + Send + 'static,
    {
        let (caller, answer) = oneshot::channel();
        self.0.send((item, caller), |first, mut requests| async move {
            let mut next = Some(first);
            while let Some(first) = next {
                let more = std::iter::from_fn(|| requests.try_recv().ok());
                let (items, callers): (Vec<T>, Vec<_>) =
                    [first].into_iter().chain(more).take(MOST_PER_BATCH).unzip();
                let failed = |error: Error| callers.iter().map(|_| Err(error.clone())).collect();
                let results: Vec<Result<R>> = work(items).await.unwrap_or_else(failed);
                for (caller, result) in callers.into_iter().zip(results) {
                    // The caller may have stopped waiting.
                    let _ = caller.send(result);
                }
                next = next_or_close(&mut requests).await;
            }
        });
        answer.await.map_err(unanswered)?
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn concurrent_callers_share_a_batch_and_each_gets_its_own_result() {
        let batcher: Batcher<u32, (u32, usize)> = Batcher::default();
        let work =
            |items: Vec<u32>| async move { Ok(items.iter().map(|item| Ok((*item, items.len()))).collect()) };
        let together = join_all([1, 2, 3].map(|item| batcher.run(item, work))).await;
        assert_eq!(together, [Ok((1, 3)), Ok((2, 3)), Ok((3, 3))]);
        assert_eq!(batcher.run(4, work).await, Ok((4, 1)));
    }
}
