//! The threads that run turns. A turn stays on the thread that took its request, since each move costs a wake-up.

use std::cell::OnceCell;

use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot},
    task::spawn_local,
};

type Job = Box<dyn FnOnce() + Send>;

thread_local! {
    static JOBS: OnceCell<mpsc::UnboundedSender<Job>> = const { OnceCell::new() };
}

static RUNTIMES: Mutex<Vec<Handle>> = Mutex::new(Vec::new());

/// Lets every task of this thread use `run_here`. The caller runs in a `LocalSet`.
pub fn enlist() {
    JOBS.with(|jobs| {
        jobs.get_or_init(|| {
            let (sender, mut queued) = mpsc::unbounded_channel::<Job>();
            spawn_local(async move {
                while let Some(job) = queued.recv().await {
                    job();
                }
            });
            RUNTIMES.lock().push(Handle::current());
            sender
        });
    });
}

/// Runs a future that is not `Send` for a caller that must be. Dropping the call drops that future.
pub async fn run_here<F>(make: impl FnOnce() -> F + Send + 'static) -> Option<F::Output>
where
    F: Future<Output: Send + 'static> + 'static,
{
    let (mut reply, replied) = oneshot::channel();
    let work = async move || {
        tokio::select! {
            biased;
            () = reply.closed() => {}
            output = make() => drop(reply.send(output)),
        }
    };
    JOBS.with(|jobs| jobs.get()?.send(Box::new(|| drop(spawn_local(work())))).ok())?;
    replied.await.ok()
}

pub fn task_count() -> usize {
    RUNTIMES.lock().iter().map(|runtime| runtime.metrics().num_alive_tasks()).sum()
}
