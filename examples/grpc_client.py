"""A client of `tandem serve` that is made from the proto alone, as one in any other language would be.

    pip install grpcio grpcio-tools numpy
    tandem serve &
    python examples/grpc_client.py 127.0.0.1:50051

The server runs both halves of a loop, the callback in it is answered here, and the state stays on the device between
runs.
"""

import queue
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray

# grpcio-tools compiles the protos as they are imported, and looks for them on the module path.
PROTO = Path(__file__).resolve().parents[1] / "proto"
sys.path.insert(0, str(PROTO))
# Named outright, since an installed `tandem` package would hide the folder of that name.
sys.modules["tandem.v1"] = ModuleType("tandem.v1")
sys.modules["tandem.v1"].__path__ = [str(PROTO / "tandem" / "v1")]
service, stubs = grpc.protos_and_services("tandem/v1/service.proto")
diagnostic, packet, program, tensor = (
    grpc.protos(f"tandem/v1/{name}.proto") for name in ("diagnostic", "packet", "program", "tensor")
)

Array = NDArray[Any]
Callback = Callable[..., Sequence[Array]]

CHUNK_BYTES = 256 << 10
DTYPES = {"i1": "?", "i8": "i1", "ui8": "u1", "i32": "<i4", "ui32": "<u4", "i64": "<i8", "f32": "<f4", "f64": "<f8"}
ELEMENT_TYPES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}

PROGRAM = """
func.func @main(%x0: tensor<2xf32>, %steps: tensor<i32>) -> tensor<2xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %end:2 = stablehlo.while(%i = %zero, %x = %x0) : tensor<i32>, tensor<2xf32>
  cond {
    %more = stablehlo.compare LT, %i, %steps, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %doubled = stablehlo.add %x, %x : tensor<2xf32>
    %answer = stablehlo.custom_call @xla_ffi_python_cpu_callback(%doubled)
      {mhlo.backend_config = {index = 0 : ui64}} : (tensor<2xf32>) -> tensor<2xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %answer : tensor<i32>, tensor<2xf32>
  }
  return %end#1 : tensor<2xf32>
}
"""


def header(array: Array) -> Any:
    """Announces an array, all of whose data follows in chunks."""
    return tensor.Tensor(element_type=ELEMENT_TYPES[array.dtype], dimensions=array.shape, remaining_bytes=array.nbytes)


def chunks(array: Array) -> Iterator[bytes]:
    data = array.tobytes()
    return (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))


def assemble(announced: Any, following: Iterator[Any]) -> Array:
    """Takes from `following` only the messages with the chunks that this tensor lacks."""
    data = bytearray(announced.data)
    size = len(data) + announced.remaining_bytes
    while len(data) < size:
        data += next(following).chunk
    return np.frombuffer(data, DTYPES[announced.element_type]).reshape(announced.dimensions)


def diagnostic_of(error: grpc.RpcError) -> Any:
    """The structured form of a failed call's error."""
    trailers = dict(error.trailing_metadata())
    return diagnostic.ErrorStatus.FromString(trailers["grpc-status-details-bin"]).details[0].diagnostic


class Client:
    """A session. Its buffers are freed when the channel is closed."""

    def __init__(self, channel: grpc.Channel) -> None:
        self.stub = stubs.TandemServiceStub(channel)
        self.session_stream = self.stub.OpenSession(service.OpenSessionRequest())
        self.session: str = next(self.session_stream).session_id

    def devices(self, selector: str = "") -> Iterator[Any]:
        request = service.ListDevicesRequest(label_selector=selector)
        while True:
            page = self.stub.ListDevices(request)
            yield from page.devices
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def load(self, text: str) -> str:
        starts = range(0, len(text), CHUNK_BYTES)
        files = (program.FileChunk(name="program.mlir", text=text[start : start + CHUNK_BYTES]) for start in starts)
        requests = (service.LoadProgramRequest(program=program.ProgramChunk(files=[file])) for file in files)
        return str(self.stub.LoadProgram(requests).program_key)

    def upload(self, array: Array) -> str:
        requests = [service.UploadBufferRequest(session_id=self.session, tensor=header(array))]
        requests += [service.UploadBufferRequest(chunk=chunk) for chunk in chunks(array)]
        return str(self.stub.UploadBuffer(iter(requests)).buffer.id)

    def download(self, buffer: str) -> Array:
        responses = self.stub.DownloadBuffer(service.DownloadBufferRequest(session_id=self.session, buffer_id=buffer))
        return assemble(next(responses).tensor, responses)

    def free(self, *buffers: str) -> None:
        self.stub.FreeBuffers(service.FreeBuffersRequest(session_id=self.session, buffer_ids=buffers))

    def run(self, key: str, arguments: Sequence[Array | str], callbacks: Mapping[str, Callback]) -> list[str]:
        """Each argument is an array or a buffer. The results are buffers."""
        requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def send(arrays: Sequence[Array], **kind: Any) -> None:
            requests.put(service.ExecuteRequest(packets=[packet.Packet(tensors=map(header, arrays), **kind)]))
            for chunk in (chunk for array in arrays for chunk in chunks(array)):
                requests.put(service.ExecuteRequest(packets=[packet.Packet(chunk=chunk)]))

        buffers = [argument if isinstance(argument, str) else "" for argument in arguments]
        mode = packet.BothHalves(buffer_ids=buffers, keep_results=True)
        arrays = [argument for argument in arguments if not isinstance(argument, str)]
        send(arrays, open=packet.Open(program_key=key, session_id=self.session, both_halves=mode))

        call = self.stub.Execute(iter(requests.get, None))
        packets = (each for response in call for each in response.packets)
        results = []
        try:
            for received in packets:
                operands = [assemble(announced, packets) for announced in received.tensors]
                if received.HasField("callback"):
                    send(callbacks[received.callback.name](*operands), callback_result=packet.CallbackResult())
                elif received.HasField("done"):
                    results = [buffer.id for buffer in received.done.buffers]
        finally:
            call.cancel()
            requests.put(None)
        return results


def main(address: str = "127.0.0.1:50051") -> None:
    with grpc.insecure_channel(address) as channel:
        client = Client(channel)
        print("chips:", *(device.chip for device in client.devices()))
        key = client.load(PROGRAM)
        state = client.upload(np.array([1, -3], np.float32))
        for _ in range(2):
            (after,) = client.run(key, [state, np.array(3, np.int32)], {"cb0": lambda x: [x + 1]})
            client.free(state)
            state = after
            print("state:", client.download(state))


if __name__ == "__main__":
    main(*sys.argv[1:])
