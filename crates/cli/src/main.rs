fn main() -> std::process::ExitCode {
    tandem_cli::main(std::env::args_os()).into()
}
