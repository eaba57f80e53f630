//! Devices and their memories. A device serves as its own description.

use std::ffi::c_int;

use super::entry::{Keeper, Lent, Out, lend};
use super::values::NamedValue;
use crate::device::Device;
use crate::memory::{Memory, MemoryKind};

type Attributes = [NamedValue; 3];

fn attributes_of(device: &'static Device) -> Attributes {
    [
        NamedValue::integers("coords", &device.coordinates),
        NamedValue::integer("core_on_chip", 0),
        NamedValue::integer("num_cores", 1),
    ]
}

/// Two fields: a figure, and whether it is given.
#[repr(C)]
struct Figure(i64, bool);

fn figure(bytes: Option<u64>) -> Figure {
    Figure(bytes.unwrap_or(0) as i64, bytes.is_some())
}

entries! {
    fn DeviceDescription_Id(device_description: &'static Device, id: Out<c_int>) {
        id.set(device_description.id as c_int)
    }

    fn DeviceDescription_ProcessIndex(_device_description: &'static Device, process_index: Out<c_int>) {
        process_index.set(0)
    }

    fn DeviceDescription_Attributes(
        device_description: &'static Device,
        num_attributes: Out<usize>,
        attributes: Out<*const NamedValue>,
    ) {
        // They must last as long as the device, and the client asks once.
        let all: &Attributes = Box::leak(Box::new(attributes_of(device_description)));
        num_attributes.set(all.len())?;
        attributes.set(all.as_ptr())
    }

    fn DeviceDescription_Kind(device_description: &'static Device, device_kind: Out<Lent<u8>>) {
        device_kind.set(lend(device_description.kind.as_bytes()))
    }

    fn DeviceDescription_DebugString(device_description: &'static Device, debug_string: Out<Lent<u8>>) {
        debug_string.set(lend(device_description.short_text.as_bytes()))
    }

    fn DeviceDescription_ToString(device_description: &'static Device, to_string: Out<Lent<u8>>) {
        to_string.set(lend(device_description.text.as_bytes()))
    }

    fn Device_GetDescription(device: &'static Device, device_description: Out<&'static Device>) {
        device_description.set(device)
    }

    fn Device_GetAttributes(
        device: &'static Device,
        attributes: Out<Lent<NamedValue>>,
        device_attributes: Out<Keeper<Vec<NamedValue>>>,
    ) {
        let all = Vec::from(attributes_of(device));
        attributes.set(lend(&all))?;
        device_attributes.set(Keeper::new(all))
    }

    fn Device_IsAddressable(_device: &'static Device, is_addressable: Out<bool>) {
        is_addressable.set(true)
    }

    fn Device_LocalHardwareId(device: &'static Device, local_hardware_id: Out<c_int>) {
        local_hardware_id.set(device.id as c_int)
    }

    fn Device_AddressableMemories(device: &'static Device, memories: Out<Lent<&'static Memory>>) {
        memories.set(lend(&device.memories))
    }

    fn Device_DefaultMemory(device: &'static Device, memory: Out<&'static Memory>) {
        memory.set(device.memory(MemoryKind::Device))
    }

    fn Device_MemoryStats(
        device: &'static Device,
        bytes_in_use: Out<i64>,
        peak_bytes_in_use: Out<Figure>,
        num_allocs: Out<Figure>,
        largest_alloc_size: Out<Figure>,
        bytes_limit: Out<Figure>,
    ) clearing the rest {
        let memory = device.memory(MemoryKind::Device);
        let usage = memory.usage();
        bytes_in_use.set(usage.bytes as i64)?;
        peak_bytes_in_use.set(figure(Some(usage.peak_bytes)))?;
        num_allocs.set(figure(Some(usage.allocations)))?;
        largest_alloc_size.set(figure(Some(usage.largest_allocation)))?;
        bytes_limit.set(figure(memory.capacity))
    }

    fn Device_ClearMemoryStats(device: &'static Device) {
        device.memory(MemoryKind::Device).forget_peak();
        Ok(())
    }

    fn Memory_Id(memory: &'static Memory, id: Out<c_int>) {
        id.set(memory.id as c_int)
    }

    fn Memory_Kind(memory: &'static Memory, kind: Out<Lent<u8>>) {
        kind.set(lend(memory.kind.name().as_bytes()))
    }

    fn Memory_Kind_Id(memory: &'static Memory, kind_id: Out<c_int>) {
        kind_id.set(memory.kind as c_int)
    }

    fn Memory_DebugString(memory: &'static Memory, debug_string: Out<Lent<u8>>) {
        debug_string.set(lend(memory.text.as_bytes()))
    }

    fn Memory_ToString(memory: &'static Memory, to_string: Out<Lent<u8>>) {
        to_string.set(lend(memory.text.as_bytes()))
    }

    fn Memory_AddressableByDevices(memory: &'static Memory, devices: Out<Lent<&'static Device>>) {
        devices.set(lend(std::slice::from_ref(memory.device())))
    }
}
