//! A command's standard output. Perl, Ruby and C hold back what they print to a pipe, so their progress would come
//! too late to restart the timeout. To a terminal they send each line at once, so a command gets a pseudo-terminal.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags};
use rustix::termios::{OptionalActions, Winsize};
use rustix::{fs, pty, termios};
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;

/// Wide, since some programs cut their lines to fit.
const SIZE: Winsize = Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };

/// Gives `process` its standard output, and returns the end to read. That is a pipe unless `wants_terminal`, and
/// also when the machine has no pseudo-terminal left.
pub fn connect_stdout(process: &mut Command, wants_terminal: bool) -> io::Result<Receiver> {
    let (reader, writer): (OwnedFd, OwnedFd) = match wants_terminal.then(open_terminal).and_then(Result::ok) {
        Some(terminal) => {
            // A pager would wait for a key, and `tput` fails on a terminal that has no name.
            let term = std::env::var_os("TERM").unwrap_or_else(|| "ansi".into());
            for (name, value) in [("PAGER", "cat".into()), ("GIT_PAGER", "cat".into()), ("TERM", term)] {
                // The queue's own `env` goes first.
                if process.as_std().get_envs().all(|(set, _)| set != name) {
                    process.env(name, value);
                }
            }
            terminal
        }
        None => io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?,
    };
    rustix::io::ioctl_fionbio(&reader, true)?;
    process.stdout(writer);
    Receiver::from_owned_fd_unchecked(reader)
}

/// The end to read, and the end to write. It is raw, so that every byte arrives as it was written.
fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let reader = fs::open("/dev/ptmx", flags, Mode::empty())?;
    pty::grantpt(&reader)?;
    pty::unlockpt(&reader)?;
    let writer = fs::open(pty::ptsname(&reader, Vec::new())?, flags, Mode::empty())?;
    let mut settings = termios::tcgetattr(&writer)?;
    settings.make_raw();
    termios::tcsetattr(&writer, OptionalActions::Now, &settings)?;
    termios::tcsetwinsize(&writer, SIZE)?;
    Ok((reader, writer))
}
