//! Listing the servers' devices.

use std::collections::BTreeMap;

use tandem_ir::Result;

use super::Client;
use crate::proto;

/// A device of a server, as it was when it was listed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Device {
    /// The URL of its server.
    pub server: String,
    pub id: String,
    /// The chip that it models for a run that chooses none.
    pub chip: String,
    pub memory_bytes: u64,
    /// By buffers.
    pub used_bytes: u64,
    pub state: DeviceState,
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceState {
    Free,
    Busy,
    /// Its server is shutting down.
    Draining,
}

impl DeviceState {
    /// As in a field selector.
    pub fn name(self) -> &'static str {
        match self {
            Self::Free => "free",
            Self::Busy => "busy",
            Self::Draining => "draining",
        }
    }
}

impl Client {
    /// The devices that match the client's selectors, server by server.
    pub fn devices(&self) -> Result<Vec<Device>> {
        let mut devices = Vec::new();
        for connection in &self.0.connections {
            let mut request = proto::ListDevicesRequest {
                label_selector: self.0.options.label_selector.clone(),
                field_selector: self.0.options.field_selector.clone(),
                ..Default::default()
            };
            loop {
                let page = connection.with_session(|session| {
                    session.wait(session.stub().list_devices(session.request(request.clone())))
                })?;
                devices.extend(page.devices.into_iter().map(|device| Device {
                    server: connection.address.url.clone(),
                    state: match device.state() {
                        proto::DeviceState::Free => DeviceState::Free,
                        proto::DeviceState::Draining => DeviceState::Draining,
                        proto::DeviceState::Busy | proto::DeviceState::Unspecified => DeviceState::Busy,
                    },
                    id: device.id,
                    chip: device.chip,
                    memory_bytes: device.memory_bytes,
                    used_bytes: device.used_bytes,
                    labels: device.labels,
                }));
                if page.next_page_token.is_empty() {
                    break;
                }
                request.page_token = page.next_page_token;
            }
        }
        Ok(devices)
    }
}
