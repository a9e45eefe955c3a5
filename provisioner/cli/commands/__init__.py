"""One module to a command. Each imports its workflow when it runs, which keeps --help quick."""
