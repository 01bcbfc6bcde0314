fn main() -> std::process::ExitCode {
    lanefold::run_command_line()
}
