//! Embeds the runtime, and binds the training loop's print to a Rust closure.
//!
//! Run it with `cargo run --release --example embed`.

use tandem::{Host, Inputs, Options, Program, Runtime};

fn main() -> tandem::Result<()> {
    let program = Program::open("examples/train.mlir")?;
    let executable = Runtime::embedded().load(program, &Options::default())?;

    let mut inputs = Inputs::new(executable.parameters());
    inputs.add_file("examples/train.npz")?;

    // Host functions run on this thread, so they may borrow from it.
    let mut losses = Vec::new();
    let mut host = Host::new().bind("cb0", |call| {
        losses.push((call.iteration(), call.operands[1].values::<f32>()[0]));
        Ok(Vec::new())
    });
    let outcome = executable.run(inputs.finish()?, &mut host)?;
    drop(host);

    for (step, loss) in losses {
        println!("step {step:3}: loss {loss:.4}");
    }
    println!("final loss {}, after {} round trips", outcome.results[0], outcome.traffic.round_trips);
    Ok(())
}
