//! Takes a server's notifications straight off the wire. rmcp would hand each to a task of its own, and a call's
//! progress could then arrive out of order, or after its result.

use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, GetExtensions, GetMeta, JsonRpcMessage, ProgressToken, ServerJsonRpcMessage,
    ServerNotification,
};
use rmcp::transport::Transport;
use serde_json::Value;
use tokio::sync::{Notify, mpsc};

pub(super) struct Tap<T> {
    transport: T,
    changed: Arc<Notify>,
    listeners: Vec<(ProgressToken, mpsc::Sender<Value>)>,
}

/// Among a request's extensions: where its progress goes.
#[derive(Clone)]
pub(super) struct Listener(pub mpsc::Sender<Value>);

impl<T> Tap<T> {
    pub fn new(transport: T, changed: Arc<Notify>) -> Self {
        Self { transport, changed, listeners: Vec::new() }
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Tap<T> {
    type Error = T::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(call) = &message
            && let Some(Listener(listener)) = call.request.extensions().get()
            && let Some(token) = call.request.get_meta().get_progress_token()
        {
            self.listeners.retain(|(_, listener)| !listener.is_closed());
            self.listeners.push((token, listener.clone()));
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let message = self.transport.receive().await?;
            let JsonRpcMessage::Notification(told) = &message else { return Some(message) };
            match &told.notification {
                ServerNotification::ToolListChangedNotification(_) => self.changed.notify_one(),
                ServerNotification::ProgressNotification(progress) => {
                    let listener = self.listeners.iter().find(|(token, _)| *token == progress.params.progress_token);
                    // A listener that has fallen behind misses a step rather than hold up the server's other calls.
                    let _ = listener.map(|(_, listener)| listener.try_send(serde_json::json!(progress.params)));
                }
                _ => return Some(message),
            }
        }
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.transport.close()
    }
}
