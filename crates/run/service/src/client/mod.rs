//! A blocking client of one or more servers.
//!
//! A [`Client`] holds no socket itself. For each call it asks the `pool` for the process's `session` with a server, which
//! is how it shares one with other clients, outlives a restart, and works in a forked child.

mod address;
mod buffers;
mod devices;
mod executable;
mod link;
mod per_process;
mod pool;
mod refusals;
mod run;
mod session;

use std::sync::Arc;
use std::time::Duration;

use tandem_ir::{Diagnostic, Result};
use tandem_pipeline::Options;

use self::address::Address;
pub use self::buffers::RemoteBuffer;
pub use self::devices::{Device, DeviceState};
pub use self::executable::{Input, RemoteExecutable};
use self::pool::Connection;
use crate::wire::programs::decode_options;

/// How to reach servers, and which of their devices to use. Start from `ConnectOptions::default()` and set fields.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ConnectOptions {
    /// The server's bearer token. `None` means `$TANDEM_TOKEN`, if that is set.
    pub token: Option<String>,
    /// As PEM: whom to trust for `https://` servers, in place of the system's authorities.
    pub authority: Option<Vec<u8>>,
    /// In Kubernetes' syntax, such as `pool=ci,zone in (a,b)`.
    pub label_selector: String,
    /// The same, over `id` and `chip`; when listing, `state` too.
    pub field_selector: String,
    /// How long one run may take, with its wait for devices.
    pub deadline: Option<Duration>,
}

/// Some servers, and the choice among their devices; cheap to clone.
#[derive(Clone)]
pub struct Client(Arc<Servers>);

struct Servers {
    connections: Vec<Connection>,
    options: ConnectOptions,
}

impl Client {
    /// Replicas are dealt out over the servers. A program without replicas, and every buffer, goes to the first.
    pub fn connect(urls: &[impl AsRef<str>], options: &ConnectOptions) -> Result<Self> {
        if urls.is_empty() {
            return Err(Diagnostic::invalid("no server was named"));
        }
        let (mut connections, mut server_ids) = (Vec::new(), Vec::new());
        for url in urls {
            let connection = Connection::new(Address::new(url.as_ref(), options));
            let server_id = connection.session()?.opened.server_id.clone();
            // Named twice, a server would have a run queue behind its own first claim.
            if !server_ids.contains(&server_id) {
                server_ids.push(server_id);
                connections.push(connection);
            }
        }
        Ok(Self(Arc::new(Servers { connections, options: options.clone() })))
    }

    /// The usual options, with the first server's backend and chip.
    pub fn default_options(&self) -> Result<Options> {
        let theirs = self.first().session()?.opened.defaults.clone().unwrap_or_default();
        Ok(decode_options(theirs, &Options::default())?.0)
    }

    fn first(&self) -> &Connection {
        &self.0.connections[0]
    }
}
