//! The demo's workflow: an album is unpacked, each photo is resized by a job of its own, and the result is published.

use jobdeck::{GiveUp, NewJob, NewWorkflow, Result, RunIf};
use serde_json::json;

use super::handlers::{Job, Returned, number, step};
use super::jobs::one_of;
use super::{ALBUMS, PHOTOS};

/// With `has_bad_photo`, one job of the fan-out gives up the first time, so that there is something to repair.
pub fn workflow(has_bad_photo: bool) -> Result<NewWorkflow> {
    let place = one_of(["Lisbon", "Kyoto", "Oaxaca", "Tromsø", "Zanzibar", "Hobart"]);
    let photos = fastrand::u32(18..60);
    let job = |seconds: f64, after: &[&str]| -> Result<NewJob> {
        Ok(NewJob::new(&json!({"album": place, "seconds": seconds}))?.after(after.iter().copied()))
    };
    let bad_photo = has_bad_photo.then(|| fastrand::u32(1..=photos));
    let unpack =
        NewJob::new(&json!({"album": place, "seconds": 1.5, "photos": photos, "badPhoto": bad_photo}))?;
    let steps = [
        ("download", job(2.0, &[])?),
        ("unpack", unpack.after(["download"])),
        ("scan for viruses", job(5.0, &["download"])?),
        ("read locations", job(2.0, &["download"])?),
        ("draw map", job(4.0, &["read locations"])?),
        ("publish", job(2.5, &["unpack", "scan for viruses", "draw map"])?),
        ("notify", job(1.0, &["publish"])?),
        ("clean up", job(1.0, &["publish"])?.run_if(RunIf::Finished)),
    ];
    let named = NewWorkflow::new().name(format!("Album {}: {place}", fastrand::u32(100..1000)));
    steps.into_iter().try_fold(named, |workflow, (key, job)| workflow.job(key, ALBUMS, job.name(key)))
}

/// Takes as long as its payload says, and adds a job for each photo that it names. A later attempt goes on from the
/// checkpoint.
pub async fn work(job: Job) -> Returned {
    const PARTS: usize = 5;
    let pause_ms = (number(&job, "seconds", 1.0).clamp(0.0, 60.0) * 1000.0) as u64 / PARTS as u64;
    let done: usize = job.checkpoint().and_then(|saved| saved.to().ok()).unwrap_or(0);
    for part in done..PARTS {
        step(&job, part, PARTS, pause_ms).await?;
        if part == 3 && done == 0 && job.payload()["isBad"] == true {
            return Err(GiveUp::because("the file ends in the middle of a scan line").into());
        }
        job.save_checkpoint(&(part + 1)).await?;
    }
    let photos = number(&job, "photos", 0.0).clamp(0.0, 1000.0) as u32;
    for photo in 1..=photos {
        let payload = json!({"photo": photo, "seconds": 1.2, "isBad": job.payload()["badPhoto"] == photo});
        job.add(PHOTOS, NewJob::new(&payload)?.name(format!("resize {photo}")))?;
    }
    Ok(json!({"added": photos}))
}
