//! Limits guesses at passwords.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const WINDOW: Duration = Duration::from_secs(60);
const PER_NAME: usize = 5;
/// Generous, since behind a proxy everyone has one address.
const PER_ADDRESS: usize = 50;
/// Bounds the memory, and the queue for password checks.
const IN_ALL: usize = 1000;

struct Guess {
    name: String,
    address: IpAddr,
    time: Instant,
}

/// The recent attempts that have not succeeded, the oldest first.
#[derive(Default)]
pub struct Throttle(Mutex<Vec<Guess>>);

impl Throttle {
    /// Counts an attempt before it is checked, so that parallel ones count too. Or says how long to wait.
    pub fn admit(&self, name: &str, address: IpAddr, now: Instant) -> Result<(), Duration> {
        let (name, mut guesses) = (name.trim().to_lowercase(), self.0.lock());
        guesses.retain(|guess| now - guess.time < WINDOW);
        let blocking = [
            guesses.iter().filter(|guess| guess.name == name).nth_back(PER_NAME - 1),
            guesses.iter().filter(|guess| guess.address == address).nth_back(PER_ADDRESS - 1),
            guesses.iter().nth_back(IN_ALL - 1),
        ];
        if let Some(time) = blocking.into_iter().flatten().map(|guess| guess.time).max() {
            return Err(time + WINDOW - now);
        }
        guesses.push(Guess { name, address, time: now });
        Ok(())
    }

    pub fn forgive(&self, name: &str, address: IpAddr) {
        let name = name.trim().to_lowercase();
        self.0.lock().retain(|guess| guess.name != name || guess.address != address);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_and_an_address_each_get_so_many_guesses_a_minute() {
        let (throttle, start, from) =
            (Throttle::default(), Instant::now(), |last| IpAddr::from([10, 0, 0, last]));
        assert!((0..5).all(|last| throttle.admit("ana", from(last), start).is_ok()));
        assert_eq!(throttle.admit(" ANA", from(9), start + WINDOW / 4), Err(WINDOW * 3 / 4));
        assert_eq!(
            (0..99).filter(|n| throttle.admit(&format!("user{n}"), from(9), start).is_ok()).count(),
            50
        );
        assert_eq!(throttle.admit("ana", from(9), start + WINDOW), Ok(()));
    }
}
