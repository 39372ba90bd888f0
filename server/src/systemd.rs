//! Tells systemd how the service stands. Without `NOTIFY_SOCKET`, nothing is sent.

use std::time::Duration;

use sd_notify::NotifyState;

pub const SOCKET_VARIABLE: &str = "NOTIFY_SOCKET";

/// After the start and after each reload. `systemctl status` shows the `status`.
pub fn ready(status: &str) {
    // A line end would start another assignment.
    send(&[NotifyState::Ready, NotifyState::Status(&status.replace(char::is_control, " "))]);
}

pub fn reloading() {
    // `Type=notify-reload` needs the time, to tell this reload from an earlier one.
    send(&Vec::from_iter([NotifyState::Reloading].into_iter().chain(NotifyState::monotonic_usec_now())));
}

/// Asks for the time that the drain may take, so that `TimeoutStopSec` need not follow `shutdown_grace`.
pub fn stopping(within: Duration) {
    // The library's own variant holds no more than 71 minutes.
    let more_time = format!("EXTEND_TIMEOUT_USEC={}", within.as_micros());
    send(&[NotifyState::Stopping, NotifyState::Status("Draining"), NotifyState::Custom(&more_time)]);
}

fn send(states: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::warn!(%error, "could not notify systemd");
    }
}
