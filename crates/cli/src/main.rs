/// Splitting makes many small allocations and a few large ones, for which this allocator asks for huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tandem_cli::main(std::env::args_os()).into()
}
