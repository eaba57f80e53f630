//! Running an executable on the client's lists of buffers and callbacks.

use std::ffi::c_int;

use tandem::{Error, HostCall, HostError, Tensor};

use super::callbacks::{RecvCallback, SendCallback};
use super::entry::{Header, In, List, Unused};
use super::event::Event;
use super::executable::Compiled;
use crate::buffer::Buffer;
use crate::device::Device;
use crate::execute::Call;

/// The first fields of `PJRT_ExecuteOptions`.
#[repr(C)]
struct ExecuteOptions {
    header: Unused<Header>,
    /// A list for each device. Unset if the lists are empty.
    send_callbacks: Unused<In<In<SendCallback>>>,
    recv_callbacks: Unused<In<In<RecvCallback>>>,
    num_send_ops: usize,
    num_recv_ops: usize,
    launch_id: Unused<c_int>,
    non_donatable_input_indices: List<i64>,
}

/// One device's row of a table that has `width` items for each of `devices`.
///
/// # Safety
/// Unless `width` is 0, the client has set the table, with those sizes.
unsafe fn row<T>(table: &Unused<In<In<T>>>, devices: usize, device: usize, width: usize) -> &[T] {
    if width == 0 {
        return &[];
    }
    // SAFETY: the caller vouches for the table and its sizes.
    unsafe { table.assume_init_ref().array(devices)[device].array(width) }
}

impl ExecuteOptions {
    /// A shard calls its own device's callbacks. Code that is not sharded calls the first device's, once.
    fn answer(&self, devices: usize, call: &HostCall) -> Result<Vec<Tensor>, HostError> {
        let Some(channel) = tandem_jax::channel_of(call.name) else {
            return Err("tandem does not know this custom call, and JAX has no way to supply it to a TPU".into());
        };
        let missing = || format!("the client has no callback for channel {channel}");
        // SAFETY: the header gives each device `num_send_ops` of these.
        let senders = unsafe { row(&self.send_callbacks, devices, call.replica, self.num_send_ops) };
        // SAFETY: the header gives each device `num_recv_ops` of these.
        let receivers = unsafe { row(&self.recv_callbacks, devices, call.replica, self.num_recv_ops) };
        match (call.operands, call.result_types()) {
            ([operand], []) => {
                senders.iter().find(|callback| callback.channel == channel).ok_or_else(missing)?.send(operand)?;
                Ok(Vec::new())
            }
            ([], [ty]) => Ok(vec![
                receivers.iter().find(|callback| callback.channel == channel).ok_or_else(missing)?.receive(ty)?,
            ]),
            _ => Err("a transfer to or from the host must carry one tensor".into()),
        }
    }
}

entries! {
    fn LoadedExecutable_Execute(
        executable: In<Compiled>,
        options: In<ExecuteOptions>,
        argument_lists: Unused<In<In<In<Buffer>>>>,
        num_devices: usize,
        num_args: usize,
        output_lists: In<*mut Box<Buffer>>,
        device_complete_events: *mut Box<Event>,
        execute_device: Option<&'static Device>,
    ) {
        let executable = executable.executable();
        let (count, width) = (*num_devices, *num_args);
        let devices = if let Some(device) = execute_device { std::slice::from_ref(device) } else { &executable.devices };
        if (count, devices.len(), width) != (executable.devices.len(), count, executable.boundary.parameters.len()) {
            let (name, devices, parameters) = (&executable.name, executable.devices.len(), executable.boundary.parameters.len());
            return Err(Error::invalid(format!(
                "{name} takes {parameters} arguments on each of {devices} devices, but was given {width} on each of {count}"
            )));
        }
        let call = Call {
            devices,
            // SAFETY: the header gives each of `num_devices` devices `num_args` buffers.
            argument: &|device, index| &unsafe { row(argument_lists, count, device, width) }[index],
            kept: &options.non_donatable_input_indices,
        };
        // SAFETY: the header gives each device a list.
        let output_lists = unsafe { output_lists.array(count) };
        executable.execute(&call, |call| options.answer(count, call), |device, index, buffer| {
            // SAFETY: each list has room for as many buffers as the executable has results.
            unsafe { output_lists[device].add(index).write(Box::new(buffer)) }
        })?;
        for device in (0..count).filter(|_| !device_complete_events.is_null()) {
            // SAFETY: unless it is null, this has room for an event for each device.
            unsafe { device_complete_events.add(device).write(Event::done()) };
        }
        Ok(())
    }
}
