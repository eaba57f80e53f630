//! One call of an executable: from each device's buffers to whole arrays, through the run, and back to buffers.

use rustc_hash::FxHashMap;
use tandem::{ElementType, Error, Host, HostCall, HostError, Result, Tensor};

use crate::buffer::{Address, Array, Buffer};
use crate::device::Device;
use crate::executable::Executable;
use crate::interrupt;
use crate::memory::MemoryKind;

pub(crate) struct Call<'a> {
    pub devices: &'a [&'static Device],
    /// The buffer of a device, by its place in `devices`, for a parameter.
    pub argument: &'a dyn Fn(usize, usize) -> &'a Buffer,
    /// The parameters that this call does not donate, whatever the program says.
    pub kept: &'a [i64],
}

impl Executable {
    /// `deliver` is given the buffer of each device for each result, and only once nothing can fail.
    pub(crate) fn execute(
        &self,
        call: &Call,
        answer: impl FnMut(&HostCall) -> Result<Vec<Tensor>, HostError>,
        mut deliver: impl FnMut(usize, usize, Buffer),
    ) -> Result<()> {
        self.require_arguments(call)?;
        let donors: Vec<_> = self
            .boundary
            .donors
            .iter()
            .map(|donor| donor.filter(|&parameter| !call.kept.contains(&(parameter as i64))))
            .collect();
        self.require_sole_use(call, &donors)?;
        let reserve = |device: &&'static Device| {
            device.memory(MemoryKind::Device).reserve(self.room, || format!("{}, besides its arguments,", self.name))
        };
        let room = call.devices.iter().map(reserve).collect::<Result<Vec<_>>>()?;
        let loaded = self.loaded.as_ref().map_err(Error::clone)?;

        let arguments = self.whole_arguments(call)?;
        // The run now holds the only reference to what is donated, and so may write to it.
        for &parameter in donors.iter().flatten() {
            (0..call.devices.len()).for_each(|device| (call.argument)(device, parameter).delete());
        }
        let mut check = interrupt::paced();
        let mut host = Host::new().bind_others(answer).watch(move |_| check());
        let results: Vec<Array> = if self.settings.server.is_some() {
            let arguments = arguments.into_iter().map(Array::into_buffer).collect();
            let (results, _) = loaded.run(|executable| executable.run_on_device(arguments, &mut host), |run| &run.1)?;
            results.into_iter().map(Array::on_server).collect()
        } else {
            let arguments = arguments.into_iter().map(Array::into_tensor).collect::<Result<_>>()?;
            let outcome = loaded.run(|executable| executable.run(arguments, &mut host), |outcome| outcome)?;
            outcome.results.into_iter().map(Array::Here).collect()
        };
        drop(room);

        let mut results = results.into_iter();
        for (index, (slot, donor)) in self.boundary.results.iter().zip(donors).enumerate() {
            let whole = match slot.is_token {
                true => Array::Here(Tensor::zeros(ElementType::Bool, &[0])),
                false => results.next().expect("the signature has the program's own results"),
            };
            let copies = std::iter::repeat_n(whole, call.devices.len());
            for (at, (device, whole)) in call.devices.iter().zip(copies).enumerate() {
                let address = donor.map_or_else(Address::fresh, |parameter| (call.argument)(at, parameter).address);
                let contents = slot.placement.part(whole, slot.shard.element, at);
                deliver(at, index, Buffer::new(&slot.shard, device.memory(slot.memory), address, contents));
            }
        }
        Ok(())
    }

    fn require_arguments(&self, call: &Call) -> Result<()> {
        for (index, slot) in self.boundary.parameters.iter().enumerate().filter(|(_, slot)| !slot.is_token) {
            for (at, device) in call.devices.iter().enumerate() {
                let Buffer { description, memory, .. } = (call.argument)(at, index);
                let wrong = |how: String| Err(Error::invalid(format!("argument {index} of {} {how}", self.name)));
                if description.element != slot.shard.element || description.shape != slot.shard.shape {
                    return wrong(format!("must be {}, but is {}", slot.shard.ty(), description.ty()));
                }
                if memory.device().id != device.id {
                    return wrong(format!("must be on device {}, but is on device {}", device.id, memory.device().id));
                }
            }
        }
        Ok(())
    }

    /// A chip cannot read a buffer that it is also writing a result to.
    fn require_sole_use(&self, call: &Call, donors: &[Option<usize>]) -> Result<()> {
        let identity = |parameter| std::ptr::from_ref((call.argument)(0, parameter));
        let donated: FxHashMap<_, _> =
            donors.iter().flatten().map(|&parameter| (identity(parameter), parameter)).collect();
        for parameter in (0..self.boundary.parameters.len()).take_while(|_| !donated.is_empty()) {
            if let Some(donor) = donated.get(&identity(parameter)).filter(|&&donor| donor != parameter) {
                let message = format!(
                    "{} is given one buffer as argument {parameter}, and to donate as argument {donor}",
                    self.name
                );
                return Err(Error::invalid(message).help("pass a copy for one of them, made with jax.numpy.copy"));
            }
        }
        Ok(())
    }

    fn whole_arguments(&self, call: &Call) -> Result<Vec<Array>> {
        // What goes to a server stays there, for the next call that takes it.
        let settle = |array: &Array| match array {
            Array::Here(tensor) if self.settings.server.is_some() => {
                Ok(Some(Array::on_server(self.settings.runtime.upload(tensor.clone())?)))
            }
            _ => Ok(None),
        };
        let mut arguments = Vec::with_capacity(self.boundary.parameters.len());
        for (index, slot) in self.boundary.parameters.iter().enumerate().filter(|(_, slot)| !slot.is_token) {
            let whole = slot.placement.whole(|device| (call.argument)(device, index), settle);
            arguments.push(whole.map_err(|error| error.note(format!("it is argument {index} of {}", self.name)))?);
        }
        Ok(arguments)
    }
}
