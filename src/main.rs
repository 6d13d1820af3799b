fn main() -> std::process::ExitCode {
    coppice::cli::main()
}
