//! The tables of functions that the client is given, in the header's order.

use std::ffi::{c_int, c_void};

use super::entry::{Entry, Function, Header};
use super::{buffer, callbacks, client, device, error, event, executable, execute, lacking, layouts};

/// The major and the minor version of the API that the plugin speaks.
const VERSION: [c_int; 2] = [0, 112];

const CORE: [Entry; 138] = [
    error::Error_Destroy,
    error::Error_Message,
    error::Error_GetCode,
    client::Plugin_Initialize,
    client::Plugin_Attributes,
    event::Event_Destroy,
    event::Event_IsReady,
    event::Event_Error,
    event::Event_Await,
    event::Event_OnReady,
    client::Client_Create,
    client::Client_Destroy,
    client::Client_PlatformName,
    client::Client_ProcessIndex,
    client::Client_PlatformVersion,
    client::Client_Devices,
    client::Client_AddressableDevices,
    client::Client_LookupDevice,
    client::Client_LookupAddressableDevice,
    client::Client_AddressableMemories,
    executable::Client_Compile,
    client::Client_DefaultDeviceAssignment,
    buffer::Client_BufferFromHostBuffer,
    device::DeviceDescription_Id,
    device::DeviceDescription_ProcessIndex,
    device::DeviceDescription_Attributes,
    device::DeviceDescription_Kind,
    device::DeviceDescription_DebugString,
    device::DeviceDescription_ToString,
    device::Device_GetDescription,
    device::Device_IsAddressable,
    device::Device_LocalHardwareId,
    device::Device_AddressableMemories,
    device::Device_DefaultMemory,
    device::Device_MemoryStats,
    device::Memory_Id,
    device::Memory_Kind,
    device::Memory_DebugString,
    device::Memory_ToString,
    device::Memory_AddressableByDevices,
    executable::Executable_Destroy,
    executable::Executable_Name,
    executable::Executable_NumReplicas,
    executable::Executable_NumPartitions,
    executable::Executable_NumOutputs,
    executable::Executable_SizeOfGeneratedCodeInBytes,
    executable::Executable_GetCostAnalysis,
    executable::Executable_OutputMemoryKinds,
    lacking::Executable_OptimizedProgram,
    executable::Executable_Serialize,
    executable::LoadedExecutable_Destroy,
    executable::LoadedExecutable_GetExecutable,
    executable::LoadedExecutable_AddressableDevices,
    executable::LoadedExecutable_Delete,
    executable::LoadedExecutable_IsDeleted,
    execute::LoadedExecutable_Execute,
    executable::Executable_DeserializeAndLoad,
    executable::LoadedExecutable_Fingerprint,
    buffer::Buffer_Destroy,
    buffer::Buffer_ElementType,
    buffer::Buffer_Dimensions,
    buffer::Buffer_UnpaddedDimensions,
    buffer::Buffer_DynamicDimensionIndices,
    lacking::Buffer_GetMemoryLayout,
    buffer::Buffer_OnDeviceSizeInBytes,
    buffer::Buffer_Device,
    buffer::Buffer_Memory,
    buffer::Buffer_Delete,
    buffer::Buffer_IsDeleted,
    buffer::Buffer_CopyToDevice,
    buffer::Buffer_ToHostBuffer,
    buffer::Buffer_IsOnCpu,
    buffer::Buffer_ReadyEvent,
    buffer::Buffer_UnsafePointer,
    lacking::Buffer_IncreaseExternalReferenceCount,
    lacking::Buffer_DecreaseExternalReferenceCount,
    lacking::Buffer_OpaqueDeviceMemoryDataPointer,
    callbacks::CopyToDeviceStream_Destroy,
    callbacks::CopyToDeviceStream_AddChunk,
    callbacks::CopyToDeviceStream_TotalBytes,
    callbacks::CopyToDeviceStream_GranuleSize,
    callbacks::CopyToDeviceStream_CurrentBytes,
    lacking::TopologyDescription_Create,
    lacking::TopologyDescription_Destroy,
    lacking::TopologyDescription_PlatformName,
    lacking::TopologyDescription_PlatformVersion,
    lacking::TopologyDescription_GetDeviceDescriptions,
    lacking::TopologyDescription_Serialize,
    lacking::TopologyDescription_Attributes,
    lacking::Compile,
    executable::Executable_OutputElementTypes,
    executable::Executable_OutputDimensions,
    buffer::Buffer_CopyToMemory,
    lacking::Client_CreateViewOfDeviceBuffer,
    executable::Executable_Fingerprint,
    lacking::Client_TopologyDescription,
    executable::Executable_GetCompiledMemoryStats,
    device::Memory_Kind_Id,
    lacking::ExecuteContext_Create,
    lacking::ExecuteContext_Destroy,
    lacking::Buffer_CopyRawToHost,
    lacking::AsyncHostToDeviceTransferManager_Destroy,
    lacking::AsyncHostToDeviceTransferManager_TransferData,
    lacking::Client_CreateBuffersForAsyncHostToDevice,
    lacking::AsyncHostToDeviceTransferManager_RetrieveBuffer,
    lacking::AsyncHostToDeviceTransferManager_Device,
    lacking::AsyncHostToDeviceTransferManager_BufferCount,
    lacking::AsyncHostToDeviceTransferManager_BufferSize,
    lacking::AsyncHostToDeviceTransferManager_SetBufferError,
    lacking::AsyncHostToDeviceTransferManager_AddMetadata,
    lacking::Client_DmaMap,
    lacking::Client_DmaUnmap,
    buffer::Client_CreateUninitializedBuffer,
    lacking::Client_UpdateGlobalProcessInfo,
    lacking::TopologyDescription_Deserialize,
    lacking::Client_CreateAliasBuffer,
    lacking::Client_FulfillAliasBuffer,
    executable::LoadedExecutable_GetDeviceAssignment,
    lacking::Client_CreateErrorBuffer,
    lacking::AsyncHostToDeviceTransferManager_TransferLiteral,
    lacking::Buffer_CopyRawToHostFuture,
    lacking::Device_PoisonExecution,
    lacking::Device_CreateAsyncTrackingEvent,
    lacking::AsyncTrackingEvent_Destroy,
    executable::Executable_GetCompileOptions,
    lacking::Buffer_DonateWithControlDependency,
    lacking::Event_Create,
    lacking::Event_Set,
    device::Device_GetAttributes,
    lacking::Client_Load,
    executable::LoadedExecutable_AddressableDeviceLogicalIds,
    lacking::Buffer_Bitcast,
    error::Error_ForEachPayload,
    lacking::TopologyDescription_Fingerprint,
    executable::Executable_ParameterMemoryKinds,
    device::Device_ClearMemoryStats,
    lacking::TopologyDescription_MakeCanonicalShapeForMemorySpace,
    lacking::TopologyDescription_GetMemorySpaceKindIds,
];

const LAYOUTS: [Entry; 7] = [
    layouts::Layouts_MemoryLayout_Destroy,
    layouts::Layouts_MemoryLayout_Serialize,
    layouts::Layouts_PJRT_Client_GetDefaultLayout,
    layouts::Layouts_PJRT_Buffer_MemoryLayout,
    lacking::Layouts_PJRT_Topology_GetDefaultLayout,
    layouts::Layouts_PJRT_Executable_GetOutputLayouts,
    layouts::Layouts_PJRT_Executable_GetParameterLayouts,
];

const SHARDINGS: [Entry; 2] =
    [executable::Shardings_PJRT_Executable_ParameterShardings, executable::Shardings_PJRT_Executable_OutputShardings];

/// `PJRT_Api`
#[repr(C)]
struct Api {
    size: usize,
    extensions: &'static LayoutsExtension,
    version_header: Header,
    version: [c_int; 2],
    functions: [Function; CORE.len()],
}

// SAFETY: its one raw pointer is null, and nothing writes to it.
unsafe impl Sync for Api {}

/// One link of the chain of extensions.
#[repr(C)]
struct Extension<Next: 'static, const N: usize> {
    size: usize,
    kind: c_int,
    next: Option<&'static Next>,
    functions: [Function; N],
}

type ShardingsExtension = Extension<(), { SHARDINGS.len() }>;
type LayoutsExtension = Extension<ShardingsExtension, { LAYOUTS.len() }>;

const LAYOUTS_KIND: c_int = 4;
const SHARDINGS_KIND: c_int = 19;

impl<Next, const N: usize> Extension<Next, N> {
    const fn new(kind: c_int, entries: [Entry; N], next: Option<&'static Next>) -> Self {
        Self { size: size_of::<Self>(), kind, next, functions: functions(entries) }
    }
}

const fn functions<const N: usize>(entries: [Entry; N]) -> [Function; N] {
    let mut functions = [entries[0].function; N];
    let mut at = 0;
    while at < N {
        functions[at] = entries[at].function;
        at += 1;
    }
    functions
}

static API: Api = Api {
    size: size_of::<Api>(),
    extensions: &Extension::new(LAYOUTS_KIND, LAYOUTS, Some(&Extension::new(SHARDINGS_KIND, SHARDINGS, None))),
    version_header: Header::of::<(Header, [c_int; 2])>(),
    version: VERSION,
    functions: functions(CORE),
};

/// The one symbol that a client looks up. It gives a `PJRT_Api`.
// SAFETY: nothing else in the library has this name.
#[unsafe(no_mangle)]
pub extern "C" fn GetPjrtApi() -> *const c_void {
    (&raw const API).cast()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `tests/record_header.py` writes it: each function in order, with the offset of each field of its arguments.
    const RECORDED: &str = include_str!("../../tests/header.txt");

    #[test]
    fn functions_and_their_fields_are_where_the_header_has_them() {
        let mut lines = RECORDED.lines();
        assert_eq!(lines.next(), Some(&*format!("extensions {LAYOUTS_KIND} {SHARDINGS_KIND}")));
        assert_eq!(lines.clone().count(), CORE.len() + LAYOUTS.len() + SHARDINGS.len());
        for (entry, line) in CORE.iter().chain(&LAYOUTS).chain(&SHARDINGS).zip(lines) {
            let recorded: Vec<_> = line.split(' ').collect();
            assert_eq!(entry.name, recorded[0]);
            for (field, offset) in entry.fields {
                let ours = format!("{}={offset}", field.trim_start_matches("r#").trim_start_matches('_'));
                assert!(recorded.contains(&&*ours), "{ours} is not in {line}");
            }
        }
    }
}
