//! Compiling, and what the client asks of an executable. One type serves as both the loaded and the unloaded kind.

use std::ffi::c_int;
use std::sync::{Arc, OnceLock};

use prost::Message;
use tandem::Error;

use super::entry::{Header, In, Lent, List, Out, Returned, Serialized, Unused, lend};
use super::layouts::Layout;
use super::values::{BufferType, LentStrings, NamedValue, Strings};
use crate::boundary::Analysis;
use crate::client::Client;
use crate::device::Device;
use crate::executable::Executable;
use crate::slot::Slot;

/// `PJRT_Program`
#[repr(C)]
struct Program {
    header: Unused<Header>,
    code: List<u8>,
    format: List<u8>,
}

/// An executable, with the answers that the client borrows from it.
pub(super) struct Compiled {
    executable: Arc<Executable>,
    parameters: OnceLock<Slots>,
    results: OnceLock<Slots>,
    /// The replica and the partition of each device.
    logical_ids: Vec<[c_int; 2]>,
    costs: OnceLock<[NamedValue; 3]>,
}

/// The parameters or the results of an executable, in the forms that the API lends.
pub(super) struct Slots {
    types: Vec<BufferType>,
    ranks: Vec<usize>,
    /// Of all the shards' shapes, one after the other.
    dims: Vec<i64>,
    memory_kinds: Strings,
    shardings: Strings,
    /// Boxed, since the API lends a list of pointers.
    #[allow(clippy::vec_box)]
    pub layouts: Vec<Box<Layout>>,
}

impl Slots {
    fn new(slots: &[Slot]) -> Self {
        fn dims(slot: &Slot) -> &[i64] {
            if slot.is_token { &[] } else { &slot.shard.dims }
        }
        let ty = |slot: &Slot| if slot.is_token { BufferType::TOKEN } else { BufferType::of(slot.shard.element) };
        let layout = |slot: &Slot| if slot.is_token { "{}".into() } else { slot.shard.layout.clone() };
        Self {
            types: slots.iter().map(ty).collect(),
            ranks: slots.iter().map(|slot| dims(slot).len()).collect(),
            dims: slots.iter().flat_map(dims).copied().collect(),
            memory_kinds: slots.iter().map(|slot| slot.memory.name()).collect(),
            shardings: slots.iter().map(|slot| slot.placement.tiles.op_sharding().encode_to_vec()).collect(),
            layouts: slots.iter().map(|slot| Box::new(Layout(layout(slot)))).collect(),
        }
    }
}

impl Compiled {
    fn new(executable: Arc<Executable>) -> Box<Self> {
        let ids =
            |replica| (0..executable.grid.partitions).map(move |partition| [replica as c_int, partition as c_int]);
        let logical_ids = (0..executable.grid.replicas).flat_map(ids).collect();
        let (parameters, results, costs) = Default::default();
        Box::new(Self { executable, parameters, results, logical_ids, costs })
    }

    pub(super) fn executable(&self) -> &Executable {
        &self.executable
    }

    pub(super) fn parameters(&self) -> &Slots {
        self.parameters.get_or_init(|| Slots::new(&self.executable.boundary.parameters))
    }

    pub(super) fn results(&self) -> &Slots {
        self.results.get_or_init(|| Slots::new(&self.executable.boundary.results))
    }

    /// A program that is not partitioned has none.
    fn shardings(&self, slots: &Slots) -> LentStrings {
        if self.executable.grid.partitions > 1 { slots.shardings.lend() } else { LentStrings::ABSENT }
    }
}

entries! {
    fn Client_Compile(client: In<Client>, program: In<Program>, compile_options: List<u8>, executable: Out<Box<Compiled>>) {
        if *program.format != *b"mlir" {
            let format = String::from_utf8_lossy(&program.format);
            return Err(Error::unsupported(format!("tandem compiles programs of the format \"mlir\", and not {format:?}")));
        }
        executable.set(Compiled::new(Arc::new(Executable::compile(client, &program.code, compile_options)?)))
    }

    fn Executable_Serialize(executable: In<Compiled>, serialized_bytes: Out<Serialized>) {
        serialized_bytes.set(executable.executable.stored().into())
    }

    fn Executable_DeserializeAndLoad(
        client: In<Client>,
        serialized_executable: List<u8>,
        loaded_executable: Out<Box<Compiled>>,
        overridden_serialized_compile_options: List<u8>,
    ) {
        let executable = Executable::restore(client, serialized_executable, overridden_serialized_compile_options)?;
        loaded_executable.set(Compiled::new(Arc::new(executable)))
    }

    fn Executable_Destroy(executable: Returned<Compiled>) {
        executable.destroy()
    }

    fn LoadedExecutable_Destroy(executable: Returned<Compiled>) {
        executable.destroy()
    }

    /// An executable takes none of a chip's memory, so there is nothing to give up before it is destroyed.
    fn LoadedExecutable_Delete() {
        Ok(())
    }

    fn LoadedExecutable_IsDeleted(_executable: In<Compiled>, is_deleted: Out<bool>) {
        is_deleted.set(false)
    }

    fn LoadedExecutable_GetExecutable(loaded_executable: In<Compiled>, executable: Out<Box<Compiled>>) {
        executable.set(Compiled::new(loaded_executable.executable.clone()))
    }

    fn LoadedExecutable_AddressableDevices(executable: In<Compiled>, addressable_devices: Out<Lent<&'static Device>>) {
        addressable_devices.set(lend(&executable.executable.devices))
    }

    fn LoadedExecutable_AddressableDeviceLogicalIds(
        executable: In<Compiled>,
        addressable_device_logical_ids: Out<Lent<[c_int; 2]>>,
    ) {
        addressable_device_logical_ids.set(lend(&executable.logical_ids))
    }

    fn LoadedExecutable_GetDeviceAssignment(executable: In<Compiled>, serialized_bytes: Out<Serialized>) {
        serialized_bytes.set(executable.executable.assignment().encode_to_vec().into())
    }

    fn LoadedExecutable_Fingerprint(executable: In<Compiled>, executable_fingerprint: Out<Lent<u8>>) {
        executable_fingerprint.set(lend(executable.executable.fingerprint.as_bytes()))
    }

    fn Executable_Fingerprint(executable: In<Compiled>, executable_fingerprint: Out<Lent<u8>>) {
        executable_fingerprint.set(lend(executable.executable.fingerprint.as_bytes()))
    }

    fn Executable_GetCompileOptions(executable: In<Compiled>, serialized_bytes: Out<Serialized>) {
        serialized_bytes.set(executable.executable.compile_options.clone().into())
    }

    fn Executable_Name(executable: In<Compiled>, executable_name: Out<Lent<u8>>) {
        executable_name.set(lend(executable.executable.name.as_bytes()))
    }

    fn Executable_NumReplicas(executable: In<Compiled>, num_replicas: Out<usize>) {
        num_replicas.set(executable.executable.grid.replicas)
    }

    fn Executable_NumPartitions(executable: In<Compiled>, num_partitions: Out<usize>) {
        num_partitions.set(executable.executable.grid.partitions)
    }

    fn Executable_NumOutputs(executable: In<Compiled>, num_outputs: Out<usize>) {
        num_outputs.set(executable.executable.boundary.results.len())
    }

    /// No code is made for a chip.
    fn Executable_SizeOfGeneratedCodeInBytes(_executable: In<Compiled>, size_in_bytes: Out<i64>) {
        size_in_bytes.set(0)
    }

    fn Executable_OutputElementTypes(executable: In<Compiled>, output_types: Out<Lent<BufferType>>) {
        output_types.set(lend(&executable.results().types))
    }

    fn Executable_OutputDimensions(
        executable: In<Compiled>,
        num_outputs: Out<usize>,
        dims: Out<*const i64>,
        dim_sizes: Out<*const usize>,
    ) {
        let results = executable.results();
        num_outputs.set(results.ranks.len())?;
        dims.set(results.dims.as_ptr())?;
        dim_sizes.set(results.ranks.as_ptr())
    }

    fn Executable_OutputMemoryKinds(executable: In<Compiled>, num_outputs: Out<LentStrings>) {
        num_outputs.set(executable.results().memory_kinds.lend())
    }

    fn Executable_ParameterMemoryKinds(executable: In<Compiled>, num_parameters: Out<LentStrings>) {
        num_parameters.set(executable.parameters().memory_kinds.lend())
    }

    fn Shardings_PJRT_Executable_ParameterShardings(executable: In<Compiled>, num_parameters: Out<LentStrings>) {
        num_parameters.set(executable.shardings(executable.parameters()))
    }

    fn Shardings_PJRT_Executable_OutputShardings(executable: In<Compiled>, num_outputs: Out<LentStrings>) {
        // XLA gives the empty tuple a sharding, and the client counts on that.
        static OF_NO_RESULTS: OnceLock<Strings> = OnceLock::new();
        if executable.executable.boundary.results.is_empty() && executable.executable.grid.partitions > 1 {
            return num_outputs.set(OF_NO_RESULTS.get_or_init(|| Strings::from_iter([Vec::new()])).lend());
        }
        num_outputs.set(executable.shardings(executable.results()))
    }

    fn Executable_GetCostAnalysis(executable: In<Compiled>, num_properties: Out<usize>, properties: Out<*const NamedValue>) {
        let work = executable.executable.analysis()?.work;
        let costs = executable.costs.get_or_init(|| {
            [
                NamedValue::float("flops", work.flops as f32),
                NamedValue::float("bytes accessed", work.bytes as f32),
                NamedValue::float("optimal_seconds", work.seconds as f32),
            ]
        });
        num_properties.set(costs.len())?;
        properties.set(costs.as_ptr())
    }

    fn Executable_GetCompiledMemoryStats(
        executable: In<Compiled>,
        generated_code_size_in_bytes: Out<[u64; 5]>,
        host_generated_code_size_in_bytes: Out<[u64; 5]>,
        peak_memory_in_bytes: Out<u64>,
    ) clearing the rest {
        let Analysis { chip, host, .. } = executable.executable.analysis()?;
        generated_code_size_in_bytes.set([0, chip.arguments, chip.results, chip.aliased, chip.temporary])?;
        host_generated_code_size_in_bytes.set([0, host.arguments, host.results, host.aliased, host.temporary])?;
        peak_memory_in_bytes.set(chip.peak())
    }
}
