//! The encoding that a job's [state](super::packed), its [details](super::packed_details) and the
//! [journal](super::journal) share.

use jobdeck_model::{Error, ErrorKind, JobId, Result, names};
use serde::Serialize;

/// A job's id as it is packed. It is copied in one piece, where an array would be read byte by byte.
pub(super) type Id = uuid::Uuid;

pub(super) fn pack_id(id: JobId) -> Id {
    Id::from_bytes(*names::id_bytes(&id))
}

pub(super) fn unpack_id(id: Id) -> JobId {
    names::id_of(id.into_bytes())
}

/// Appends a value in postcard's format.
pub(super) fn append(bytes: &mut Vec<u8>, value: &impl Serialize) -> Result<()> {
    *bytes = postcard::to_extend(value, std::mem::take(bytes)).map_err(damaged)?;
    Ok(())
}

pub(super) fn damaged(error: postcard::Error) -> Error {
    Error::new(ErrorKind::Store, format!("its stored state is damaged: {error}"))
}
