//! Generates the messages and stubs from `proto/`, with no need for `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

const PROTO: &str = "../../../proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PROTO}");
    let mut compiler = protox::Compiler::new([PROTO])?;
    compiler.include_imports(true).include_source_info(true).open_file("tandem/v1/service.proto")?;
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), compiler.encode_file_descriptor_set())?;

    // Rare, large kinds are boxed so that the packets of a round trip stay small.
    let boxed = ["open", "callback", "callback_result", "done", "abort", "contribution"];
    let builder = tonic_prost_build::configure().bytes(".").btree_map(".").build_transport(false);
    let builder = boxed.iter().fold(builder, |builder, kind| builder.boxed(format!(".tandem.v1.Packet.kind.{kind}")));
    Ok(builder.compile_fds(compiler.file_descriptor_set())?)
}
