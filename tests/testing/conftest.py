import pytest

PROGRAM = """
func.func @main() -> i32 {
  %two = arith.constant 2 : i32
  %four = arith.addi %two, %two : i32
  return %four : i32
}
"""


@pytest.fixture
def run(monkeypatch, pytester):
    """Runs pytest on a file that holds these comments and a program."""
    # Pytester forgets the modules that are imported during a run, and they would register their ops twice.
    monkeypatch.setattr("_pytest.pytester.SysModulesSnapshot.restore", lambda self: None)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(*comments, flags=(), program=PROGRAM, apart=False):
        pytester.makefile(".mlir", case="".join(f"// {comment}\n" for comment in comments) + program)
        runner = pytester.runpytest_subprocess if apart else pytester.runpytest_inprocess
        return runner("-p", "pyopt.testing.goldens", "-rsx", "-W", "always", *flags)

    return run
