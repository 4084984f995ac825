"""pip compiles a regular install to bytecode, but not an editable one, whose start-up may then take twice as long."""

import compileall
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileEditable(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            compileall.compile_dir(Path(self.root, "src"), quiet=1)
