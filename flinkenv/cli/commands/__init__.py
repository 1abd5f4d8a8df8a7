"""One module a command, each with a `command` function or a typer `app`."""
