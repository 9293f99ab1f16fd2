mod peers;
mod program;

use std::time::Duration;

pub use peers::{Peers, Script, calls, says, stream_of};
pub use program::{HEADLINE, Program};

pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    for _ in 0..1_500 {
        if condition().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("gave up waiting for {what}");
}
