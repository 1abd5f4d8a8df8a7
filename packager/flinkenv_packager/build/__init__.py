"""The `build` and `lock` commands, stage by stage."""
