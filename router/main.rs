fn main() -> std::process::ExitCode {
    skillroute::cli::main()
}
