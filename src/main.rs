//! The `tilewatch` program.

fn main() -> std::process::ExitCode {
    tilewatch::main()
}
