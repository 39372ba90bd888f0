//! Hashes and verifies passwords with Argon2id, at the library's default costs.

use std::ops::RangeInclusive;

use argon2::password_hash::SaltString;
use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use jobdeck_model::{Error, ErrorKind, Result};
use tokio::sync::Semaphore;

const LENGTHS: RangeInclusive<usize> = 8..=1024;

pub fn hash(password: &str) -> Result<String> {
    let refuse = |cause: String| Error::new(ErrorKind::Invalid, cause).within("password");
    if !LENGTHS.contains(&password.chars().count()) {
        return Err(refuse(format!("must be {} to {} characters long", LENGTHS.start(), LENGTHS.end())));
    }
    let salt = SaltString::encode_b64(uuid::Uuid::new_v4().as_bytes());
    let hash =
        salt.and_then(|salt| Ok(Argon2::default().hash_password(password.as_bytes(), &salt)?.to_string()));
    hash.map_err(|error| refuse(error.to_string()))
}

/// Checks a password. With no stored hash it does the same work, so that timing does not reveal which users exist.
pub(super) async fn verify(password: String, stored: Option<String>) -> bool {
    // Checks run one at a time, because each takes 19 MiB and a core.
    static TURNS: Semaphore = Semaphore::const_new(1);
    let turn = TURNS.acquire().await;
    let check = move || {
        let _turn = turn;
        let Some(stored) = stored else {
            std::hint::black_box(hash("there is no such user").ok());
            return false;
        };
        PasswordHash::new(&stored)
            .is_ok_and(|stored| Argon2::default().verify_password(password.as_bytes(), &stored).is_ok())
    };
    tokio::task::spawn_blocking(check).await.unwrap_or(false)
}
