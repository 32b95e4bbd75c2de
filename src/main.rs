fn main() -> std::process::ExitCode {
    curt::cli::main()
}
