//! What an earlier onit has left: the attempts that go on, and processes that must end.

use std::{path::Path, time::Duration};

use anyhow::Context;
use futures_util::future::try_join_all;
use onit_actors::{journal::Journal, model::AgentName};
use tokio::{net::UnixStream, time::timeout};

use super::{Hosts, Process, sockets::Sockets};
use crate::{
    host::{
        connection::Connection,
        protocol::{FromHost, Hello, ToHost, VERSION},
    },
    process::Marker,
    runner::host::{Host, Place},
};

/// A host answers at once, unless it is frozen.
const TIME_TO_ANSWER: Duration = Duration::from_secs(10);

/// A host whose attempt the journal still wants.
pub struct Survivor {
    pub host: Host,
    pub hello: Hello,
}

/// Ends all else of earlier runs on this journal, so that no turn runs twice at once.
/// The journal must be ours by now, or that would be another onit's live work.
pub async fn find_survivors(
    hosts: &Hosts,
    journal: &Journal,
    path: &Path,
    may_go_on: impl Fn(&AgentName) -> bool,
) -> anyhow::Result<Vec<Survivor>> {
    let sockets = match Sockets::open(path) {
        Ok(folder) => folder.connect_to_all().await?,
        Err(_) => Vec::new(),
    };

    let greetings = sockets.into_iter().map(|it| greet(it, journal, &may_go_on));
    let survivors = try_join_all(greetings).await?.into_iter().flatten();
    let survivors: Vec<_> = survivors.collect();

    let spared: Vec<_> = survivors.iter().map(|it| it.hello.marker.clone()).collect();
    // Release 0.1 marked its processes by the lock file, which can be removed between two runs.
    let older = Marker::of_file(&path.with_added_extension("lock")).ok();
    for marker in older.iter().chain([&hosts.marker]) {
        let cleared = marker.kill_marked(&spared).await;
        cleared.context("a worker of an earlier run is still running")?;
    }
    Ok(survivors)
}

async fn greet(
    socket: UnixStream,
    journal: &Journal,
    may_go_on: impl Fn(&AgentName) -> bool,
) -> anyhow::Result<Option<Survivor>> {
    let mut connection = Connection::new(socket);
    let Ok(Some((FromHost::Hello(hello), _))) =
        timeout(TIME_TO_ANSWER, connection.receiver.next()).await
    else {
        return Ok(None);
    };
    // A record that cannot be read is rebuilt later, with no attempt.
    let record = journal.load_record(hello.task.clone()).await.ok().flatten();
    let record = record.filter(|it| it.attempt_id() == Some(&hello.attempt));
    if !record.is_some_and(|it| may_go_on(&it.agent) && hello.version <= VERSION) {
        log::info!(
            "task {:?}: ending an attempt that is not wanted",
            hello.task
        );
        connection.sender.send(ToHost::Lease(Duration::ZERO)).await;
        let _ = timeout(TIME_TO_ANSWER, connection.close().await.closed()).await;
        hello.marker.kill_marked(&[]).await?;
        return Ok(None);
    }
    let host = Host {
        connection,
        scratch: Some(hello.scratch.clone()).filter(|it| !it.as_os_str().is_empty()),
        place: Place::Local(Process {
            marker: hello.marker.clone(),
            is_own: false,
        }),
    };
    Ok(Some(Survivor { host, hello }))
}
