//! A tool server that we start ourselves: its pipes, its log and its end.

use std::{process::Stdio, sync::Arc, time::Duration};

use futures::StreamExt;
use parking_lot::Mutex;
use rmcp::{
    RoleClient,
    transport::{
        async_rw::AsyncRwTransport,
        child_process::process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessGroup},
    },
};
use secrecy::ExposeSecret;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    process::{ChildStderr, ChildStdin},
    time::{Instant, sleep, timeout},
};
use tokio_util::{
    io::{ReaderStream, StreamReader},
    sync::CancellationToken,
    task::TaskTracker,
};

use super::endpoint::{LARGEST_REPLY, Program};
use crate::{
    adapters::{credentials::Credentials, foreign_text::mended_lines},
    domain::text::one_line,
};

/// After its input is closed, and again after SIGTERM.
pub const TIME_TO_EXIT: Duration = Duration::from_secs(2);
const SIGTERM: i32 = 15;
/// Programs ignore it, so it only asks whether any is left.
const SIGWINCH: i32 = 28;
const LINES_PER_MINUTE: usize = 100;
const LONGEST_LINE: usize = 500;
/// Of a line, in bytes. Secrets are blanked out before it is cut to the length that is logged.
const READ_AT_ONCE: u64 = 64 << 10;

pub type Pipes = AsyncRwTransport<RoleClient, Box<dyn AsyncRead + Send + Unpin>, ChildStdin>;
/// The last line of its log, which says why it died more often than not.
pub type LastWords = Arc<Mutex<String>>;

/// The program and all that it started. They are killed even if our runtime stops first.
struct Group(Box<dyn ChildWrapper>);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.0.start_kill();
    }
}

impl Program {
    /// It is ended when `end` is cancelled.
    pub fn start(
        &self,
        name: &str,
        credentials: &Credentials,
        end: CancellationToken,
        tasks: &TaskTracker,
    ) -> std::io::Result<(Pipes, LastWords)> {
        let mut command = CommandWrap::with_new(self.command.first().map_or("", String::as_str), |command| {
            command
                .args(self.command.iter().skip(1))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
            command.env_clear().envs(self.env.iter().map(|(name, value)| (name, value.expose_secret())));
            self.folder.iter().for_each(|folder| _ = command.current_dir(folder));
        });
        let mut group = Group(command.wrap(ProcessGroup::leader()).spawn()?);
        let pipes = (group.0.stdin().take(), group.0.stdout().take(), group.0.stderr().take());
        let (Some(input), Some(output), Some(log)) = pipes else { return Err(std::io::ErrorKind::BrokenPipe.into()) };
        let last_words = LastWords::default();
        tokio::spawn(keep_log(log, name.to_owned(), credentials.clone(), last_words.clone()));
        tasks.spawn(group.supervise(end));
        let output: Box<dyn AsyncRead + Send + Unpin> =
            Box::new(StreamReader::new(mended_lines(ReaderStream::new(output), LARGEST_REPLY).boxed()));
        Ok((AsyncRwTransport::new(output, input).with_max_line_length(LARGEST_REPLY), last_words))
    }
}

impl Group {
    /// As the specification says: the session closes its input, then comes SIGTERM, then SIGKILL.
    async fn supervise(mut self, end: CancellationToken) {
        // Its children may hold its output open, which would hide a crash. A launcher that ends well is no crash.
        if end
            .run_until_cancelled(self.0.inner_mut().wait())
            .await
            .is_some_and(|exit| !exit.is_ok_and(|exit| exit.success()))
        {
            end.cancel();
        }
        end.cancelled().await;
        if timeout(TIME_TO_EXIT, self.emptied()).await.is_err() {
            let _ = self.0.signal(SIGTERM);
            let _ = timeout(TIME_TO_EXIT, self.emptied()).await;
        }
    }

    /// A launcher such as `npx` may exit before the server that it started.
    async fn emptied(&mut self) {
        let _ = self.0.inner_mut().wait().await;
        while self.0.signal(SIGWINCH).is_ok() {
            sleep(Duration::from_millis(20)).await;
        }
    }
}

async fn keep_log(log: ChildStderr, server: String, credentials: Credentials, last_words: LastWords) {
    let (mut log, mut line) = (BufReader::new(log), Vec::new());
    let (mut since, mut count, mut is_rest) = (Instant::now(), 0, false);
    while (&mut log).take(READ_AT_ONCE).read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
        if since.elapsed() > Duration::from_secs(60) {
            (since, count) = (Instant::now(), 0);
        }
        if !is_rest && !line.trim_ascii().is_empty() {
            count += 1;
            if count <= LINES_PER_MINUTE {
                let text = one_line(&credentials.redact_error(&String::from_utf8_lossy(&line)), LONGEST_LINE);
                tracing::info!(server, "{server} says: {text}");
                *last_words.lock() = text;
            } else if count == LINES_PER_MINUTE + 1 {
                tracing::warn!(
                    server,
                    "{server} writes more than {LINES_PER_MINUTE} lines a minute; the rest are dropped"
                );
            }
        }
        is_rest = !line.ends_with(b"\n");
        line.clear();
        tokio::task::consume_budget().await;
    }
}
