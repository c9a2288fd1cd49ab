//! Reaching an executor: one on another machine, a child process that is started again when it dies, or one in this process.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use skillroute_executor::{Client, Config, ServeOptions};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{Notify, oneshot, watch};

use crate::access::token;
use crate::error::{Code, Context, Result};
use crate::settings::{EXECUTOR_TOKEN_VARIABLE, Settings};
use crate::telemetry;

/// The pause before starting again one that died, so that one that cannot live does not spin.
const RESTART_AFTER: Duration = Duration::from_millis(250);

/// All that a sidecar is told. It comes on standard input, where no other process can read the token, and the sidecar
/// stops when that closes.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    token: String,
    work_dir: PathBuf,
    hidden: Vec<PathBuf>,
    config: Config,
}

impl Orders {
    pub fn new(settings: &Settings, token: String) -> Self {
        let hidden = [&settings.data, &settings.cache].into_iter().chain(&settings.file).chain(&settings.skills);
        let (work_dir, config) = (settings.data.join("executor"), settings.executor.clone());
        Self { token, work_dir, hidden: hidden.cloned().collect(), config }
    }

    /// For a listener on a free loopback port.
    pub fn options(self) -> ServeOptions {
        let Self { token, work_dir, hidden, config } = self;
        ServeOptions {
            listen: ([127, 0, 0, 1], 0).into(),
            token,
            work_dir,
            hidden,
            tls: None,
            config,
            adopt_trace: Some(telemetry::trace::adopt),
        }
    }
}

/// `None` while an executor is starting.
type Reach = Option<Result<Client>>;

pub(super) struct Sidecar {
    reach: watch::Receiver<Reach>,
    wanted: Arc<Notify>,
}

impl Sidecar {
    /// With no `program` to run as `PROGRAM executor --sidecar`, the executor lives in this process. None starts before
    /// it is wanted, and it stops when this is dropped.
    pub fn new(settings: Arc<Settings>, program: Option<PathBuf>) -> Result<Self> {
        let (publish, reach) = watch::channel(None);
        let wanted = Arc::new(Notify::new());
        if let Some(remote) = &settings.remote_executor {
            let token =
                std::env::var(EXECUTOR_TOKEN_VARIABLE).context(Code::InvalidSettings, EXECUTOR_TOKEN_VARIABLE)?;
            let client = Client::new(&remote.url, &token, remote.ca_certificate.as_deref());
            publish.send_replace(Some(Ok(client.context(Code::InvalidSettings, "`remote_executor`")?)));
            return Ok(Self { reach, wanted });
        }
        let cue = wanted.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = publish.closed() => {}
                () = cue.notified().then(|()| supervise(&settings, program.as_deref(), &publish)) => {}
            }
        });
        Ok(Self { reach, wanted })
    }

    /// Starts the executor ahead of the first call.
    pub fn start(&self) {
        self.wanted.notify_one();
    }

    pub async fn client(&self) -> Result<Client> {
        self.start();
        let mut reach = self.reach.clone();
        let reached = reach.wait_for(Option::is_some).await.ok().and_then(|reach| reach.clone());
        reached.unwrap_or_else(|| Err(Code::Unavailable.error("the executor has stopped")))
    }
}

async fn supervise(settings: &Settings, program: Option<&Path>, publish: &watch::Sender<Reach>) {
    loop {
        let token = token::generate();
        let orders = Orders::new(settings, token.clone());
        let started = match program {
            Some(program) => spawn(settings, program, orders).await,
            None => embed(orders).await,
        };
        let connect = |(address, ended)| Ok((Client::new(&format!("http://{address}"), &token, None)?, ended));
        match started.and_then(connect) {
            Ok((client, ended)) => {
                publish.send_replace(Some(Ok(client)));
                let cause = ended.await;
                publish.send_replace(None);
                tracing::warn!("the executor stopped ({cause}): starting it again");
                tokio::time::sleep(RESTART_AFTER).await;
            }
            Err(cause) => {
                publish.send_replace(Some(Err(Code::Unavailable.error(format!("cannot start the executor: {cause}")))));
                tokio::time::sleep(RESTART_AFTER * 20).await;
            }
        }
    }
}

/// An executor's address, and a future that says why it ended. Dropping that stops it.
type Started = io::Result<(String, BoxFuture<'static, String>)>;

async fn spawn(settings: &Settings, program: &Path, orders: Orders) -> Started {
    let mut command = settings.command(program);
    command.envs(telemetry::variables());
    // In a group of its own, Ctrl-C does not reach it before the calls in flight are done.
    command.args(["executor", "--sidecar"]).stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
    let mut child = command.spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    input.write_all((serde_json::to_string(&orders)? + "\n").as_bytes()).await?;
    let address = BufReader::new(output).lines().next_line().await?;
    let address = address.ok_or_else(|| io::Error::other("it exited; the server's log says why"))?;
    let ended = async move {
        let _held_open = input;
        child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string())
    };
    Ok((address, ended.boxed()))
}

async fn embed(orders: Orders) -> Started {
    let ((tell, address), (hold, released)) = (oneshot::channel(), oneshot::channel::<()>());
    let ready = move |address| _ = tell.send(address);
    let serving = tokio::spawn(skillroute_executor::serve(orders.options(), ready, released.map(drop)));
    let ended = async move {
        let _held_open = hold;
        serving.await.map_err(io::Error::from).flatten().map_or_else(|error| error.to_string(), |()| "it ended".into())
    };
    match address.await {
        Ok(address) => Ok((address.to_string(), ended.boxed())),
        Err(_) => Err(io::Error::other(ended.await)),
    }
}
