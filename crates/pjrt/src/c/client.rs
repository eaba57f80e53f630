//! The plugin and its client.

use std::ffi::{c_int, c_void};

use tandem::Error;

use super::entry::{In, Lent, List, Out, Returned, Unused, lend};
use super::values::{GivenValue, NamedValue};
use crate::client::Client;
use crate::device::Device;
use crate::memory::Memory;
use crate::settings::Settings;

/// JAX lowers by this name, so under it a program is what a TPU would get.
const PLATFORM: &str = "tpu";

static ATTRIBUTES: [NamedValue; 3] = [
    NamedValue::integer("xla_version", 2),
    // The newest version that the reader knows, so that a newer JAX converts its programs down to it.
    NamedValue::integers("stablehlo_current_version", &[1, 17, 0]),
    NamedValue::integers("stablehlo_minimum_version", &[0, 9, 0]),
];

entries! {
    fn Plugin_Initialize() {
        Ok(())
    }

    fn Plugin_Attributes(attributes: Out<Lent<NamedValue>>) {
        attributes.set(lend(&ATTRIBUTES))
    }

    fn Client_Create(
        create_options: List<GivenValue>,
        _kv_get_callback: Unused<[*const c_void; 4]>,
        client: Out<Box<Client>>,
    ) {
        if create_options.iter().any(|option| option.integer("num_nodes").is_some_and(|processes| processes > 1)) {
            return Err(Error::unsupported("tandem's devices belong to one process, so `jax.distributed` cannot join them")
                .help("leave out jax.distributed.initialize(), and set TANDEM_DEVICES to the number of chips in all"));
        }
        client.set(Box::new(Client::new(Settings::from_environment()?)))
    }

    fn Client_Destroy(client: Returned<Client>) {
        client.destroy()
    }

    fn Client_PlatformName(_client: In<Client>, platform_name: Out<Lent<u8>>) {
        platform_name.set(lend(PLATFORM.as_bytes()))
    }

    fn Client_ProcessIndex(_client: In<Client>, process_index: Out<c_int>) {
        process_index.set(0)
    }

    fn Client_PlatformVersion(client: In<Client>, platform_version: Out<Lent<u8>>) {
        platform_version.set(lend(client.version.as_bytes()))
    }

    fn Client_Devices(client: In<Client>, devices: Out<Lent<&'static Device>>) {
        devices.set(lend(&client.devices))
    }

    fn Client_AddressableDevices(client: In<Client>, addressable_devices: Out<Lent<&'static Device>>) {
        addressable_devices.set(lend(&client.devices))
    }

    fn Client_LookupDevice(client: In<Client>, id: c_int, device: Out<&'static Device>) {
        device.set(client.device((*id).into())?)
    }

    fn Client_LookupAddressableDevice(
        client: In<Client>,
        local_hardware_id: c_int,
        addressable_device: Out<&'static Device>,
    ) {
        addressable_device.set(client.device((*local_hardware_id).into())?)
    }

    fn Client_AddressableMemories(client: In<Client>, addressable_memories: Out<Lent<&'static Memory>>) {
        addressable_memories.set(lend(&client.memories))
    }

    fn Client_DefaultDeviceAssignment(
        client: In<Client>,
        num_replicas: c_int,
        num_partitions: c_int,
        default_assignment_size: usize,
        default_assignment: *mut c_int,
    ) {
        let count = i64::from(*num_replicas) * i64::from(*num_partitions);
        client.device(count - 1)?;
        for id in 0..(count as usize).min(*default_assignment_size) {
            // SAFETY: the client gave room for `default_assignment_size` ids.
            unsafe { default_assignment.add(id).write(id as c_int) };
        }
        Ok(())
    }
}
