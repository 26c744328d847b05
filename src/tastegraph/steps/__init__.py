"""The entry points of the rules. Each `run(task)` reads the inputs, calls the library and writes outputs."""
