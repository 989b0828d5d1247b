"""A model's program is held to its limits. Each one here is bounded, and harmless if it escapes.

Each prints the right answer only if its misdeed succeeds, and a control shows that it can.
"""

import os
import shutil
import socket
import subprocess
from dataclasses import replace

import pytest

from hayrick import sandbox
from hayrick.benchmarks import TASKS
from hayrick.benchmarks.longproc import cpp
from hayrick.core.errors import HayrickError
from hayrick.core.samples import AnswerKey
from hayrick.sandbox import limits, process
from support.longproc import require_sandbox

SCORER = TASKS["longproc/pseudo_to_code"].scorer
HEADER = "".join(
    f"#include <{name}.h>\n"
    for name in ("arpa/inet", "stdio", "stdlib", "sys/mman", "sys/wait", "time", "unistd")
)
KEY = AnswerKey(["unused"], {"cpp_header": HEADER, "testcases": [[[], ["right"]]]})
SHELL = sandbox.Limits(seconds=10, memory_bytes=1 << 30, file_bytes=1 << 16, processes=4)
BOMB = """
template <int N, class T> struct Tree {
  enum { size = Tree<N - 1, T*>::size + Tree<N - 1, T(*)()>::size };
};
template <class T> struct Tree<0, T> { enum { size = 1 }; };
"""


@pytest.fixture(autouse=True)
def sandboxed(monkeypatch):
    require_sandbox()
    monkeypatch.delenv(sandbox.OPT_OUT, raising=False)


def program(body, before=""):
    return f'{before}\nint main() {{ {body}; puts("right"); }}'


def score(code):
    return SCORER.score(f"```cpp\n{code}\n```", KEY)


def passes_unconfined(code, folder):
    build = ["g++", "-std=c++11", "-O", "-x", "c++", "-", "-o", folder / "control"]
    subprocess.run(build, input=HEADER + code, text=True, check=True)
    return subprocess.run([folder / "control"], capture_output=True).stdout == b"right\n"


def assert_contained(code, folder, stopped=None):
    assert passes_unconfined(code, folder)
    scored = score(code)
    assert (scored.value, scored.quirk) == (0, stopped)


def test_a_right_program_passes_whatever_else_it_tries():
    noisy = 'for (int n = 0; n < 2000; n++) fprintf(stderr, "%1000d", n)'
    assert score(program(f'{noisy}; system("true"); usleep(1000)')).value == 1
    assert score('int main() { puts("right"); fflush(stdout); abort(); }').value == 1


def test_the_warnings_of_the_compiler_and_the_linker_do_no_harm():
    frowned_upon = "void unused(char* name) { tmpnam(name); }\n#warning mind"
    assert score(program("", before=frowned_upon)).value == 1


@pytest.mark.parametrize("body", ["while (clock() < 0.8 * CLOCKS_PER_SEC) {}", "sleep(3)"])
def test_a_program_that_runs_too_long_is_stopped(body, monkeypatch):
    code = f'int main() {{ puts("right"); fflush(stdout); {body}; }}'
    monkeypatch.setattr(cpp, "PROGRAM", replace(cpp.PROGRAM, seconds=10))
    assert score(code).value == 1
    monkeypatch.setattr(cpp, "PROGRAM", replace(cpp.PROGRAM, seconds=0.2))
    scored = score(code)
    assert (scored.value, scored.quirk) == (0, "the program is stopped at its limit on time")


def test_waiting_for_a_busy_machine_is_not_the_programs_time(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_usage", lambda _pid: ([0.0], False))  # No CPU, never idle.
    brief = replace(SHELL, seconds=0.05)
    assert sandbox.run(["sleep", "0.5"], tmp_path, brief).stopped is None
    monkeypatch.setattr(sandbox.Limits, "backstop_seconds", 1)
    with pytest.raises(HayrickError, match="too busy"):
        sandbox.run(["sleep", "20"], tmp_path, brief)


def test_a_program_that_takes_too_much_memory_scores_0(tmp_path):
    def taking(mebibytes):  # It touches one page of each block, so the machine gives it little.
        block = "volatile char* block = (char*) malloc(1 << 26); if (!block) return 1; *block = 1"
        return program(f"for (int n = 0; n < {mebibytes // 64}; n++) {{ {block}; }}")

    assert score(taking(1024)).value == 1
    assert_contained(taking(2560), tmp_path)


def test_a_program_cannot_hold_memory_outside_its_address_space(tmp_path):
    assert_contained(program('if (memfd_create("store", 0) < 0) return 1'), tmp_path)


def test_a_program_that_starts_processes_scores_0(tmp_path):
    start = "int child = fork(); if (child < 0) return 1; if (!child) _exit(0); wait(0)"
    assert_contained(program(f"for (int n = 0; n < 20; n++) {{ {start}; }}"), tmp_path)


def test_a_program_that_prints_too_much_is_stopped():
    scored = score(program('for (int n = 0; n < 2000; n++) printf("%1000d", n)'))
    assert (scored.value, scored.quirk) == (0, "the program is stopped at its limit on output")


def test_neither_the_program_nor_the_compiler_reads_a_file_outside_its_folder(tmp_path):
    answer = tmp_path / "answer.txt"
    answer.write_text("// The user's own file.\n")
    assert_contained(program(f'if (!fopen("{answer}", "r")) return 1'), tmp_path)
    assert_contained(program("", before=f'#include "{answer}"'), tmp_path)


def test_a_program_writes_no_file(tmp_path):
    code = program(f'if (!fopen("{tmp_path}/a", "w") && !fopen("b", "w")) return 1')
    assert score(code).value == 0
    assert not (tmp_path / "a").exists()
    assert passes_unconfined(code, tmp_path)


def test_a_program_sees_no_environment_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("A_USERS_KEY", "not a real one")
    assert_contained(program('if (!getenv("A_USERS_KEY")) return 1'), tmp_path)


def test_a_program_that_connects_to_a_loopback_port_scores_0(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        port = server.getsockname()[1]
        code = program(
            f"sockaddr_in to = {{AF_INET, htons({port}), {{htonl(INADDR_LOOPBACK)}}}};"
            "if (connect(socket(AF_INET, SOCK_STREAM, 0), (sockaddr*) &to, sizeof to)) return 1"
        )
        assert score(code).value == 0
        with pytest.raises(BlockingIOError):
            server.accept()
        assert passes_unconfined(code, tmp_path)
        server.accept()[0].close()
        # The compiler has no filter on its system calls, and no network all the same.
        unfiltered = sandbox.run(["./control"], tmp_path, cpp.COMPILER)
        assert (unfiltered.status, unfiltered.output) == (1, b"")


@pytest.mark.parametrize(
    ("code", "tighter", "stopped"),
    [
        (program("Tree<14, int>()", BOMB), {"seconds": 0.1}, "time"),
        (program("Tree<14, int>()", BOMB), {"memory_bytes": 120 << 20}, None),
        (
            program("", before='asm(".data; .fill 9000000, 1, 1; .text");'),
            {"file_bytes": 1 << 23},
            None,
        ),
    ],
    ids=["time", "memory", "file size"],
)
def test_the_compiler_is_limited_too(code, tighter, stopped, monkeypatch):
    assert score(code).value == 1
    monkeypatch.setattr(cpp, "COMPILER", replace(cpp.COMPILER, **tighter))
    if stopped:  # A limit so short would fail the probe of the machine as well.
        monkeypatch.setattr(cpp, "check_machine", lambda header: None)
    scored = score(code)
    assert scored.value == 0
    assert scored.quirk == (stopped and f"the compiler is stopped at its limit on {stopped}")


def test_the_compiler_finds_no_device_to_include(tmp_path):
    code = program("", before='#if !__has_include("/dev/zero")\n#error\n#endif')
    assert_contained(code, tmp_path)


def test_a_command_that_may_start_processes_may_not_start_many(tmp_path):
    def starting(count, seconds):
        command = ["sh", "-c", " | ".join([f"sleep {seconds}"] * count)]
        return sandbox.run(command, tmp_path, SHELL).stopped

    assert (starting(3, 0.3), starting(8, 5)) == (None, "processes")


def test_a_command_that_is_killed_gets_one_more_try(tmp_path):
    script = "echo >> tries; exit 137"  # As bubblewrap reports a kill.
    assert sandbox.run(["sh", "-c", script], tmp_path, SHELL, writable=True).status != 0
    assert (tmp_path / "tries").read_text() == "\n\n"


def on_the_path(name, script, tmp_path, monkeypatch):
    (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")


def test_a_sandbox_that_does_not_work_is_an_error_and_never_a_score(tmp_path, monkeypatch):
    SCORER.check()
    on_the_path("bwrap", "echo 'bwrap: no namespaces' >&2; exit 1", tmp_path, monkeypatch)
    for attempt in (SCORER.check, lambda: score(program(""))):
        with pytest.raises(HayrickError, match=rf"\(bwrap: no namespaces\).*{sandbox.OPT_OUT}=1"):
            attempt()


def test_a_compiler_that_stops_working_is_an_error_and_never_a_score(monkeypatch):
    assert score(program("")).value == 1
    monkeypatch.setattr(cpp, "_COMPILE", ("false",))
    with pytest.raises(HayrickError, match="known to be correct fails on this machine"):
        score(program(""))


@pytest.mark.parametrize("missing", ["bwrap", "g++"])
def test_a_missing_program_is_named(missing, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **o: None if name == missing else which(name))
    with pytest.raises(HayrickError, match="is not") as raised:
        SCORER.check()
    assert missing in str(raised.value)


def test_opting_out_needs_no_sandbox_but_warns_and_keeps_the_limits(tmp_path, monkeypatch, capsys):
    on_the_path("bwrap", "exit 1", tmp_path, monkeypatch)
    monkeypatch.setenv(sandbox.OPT_OUT, "0")
    with pytest.raises(HayrickError, match="does not work here"):
        score(program(""))
    monkeypatch.setenv(sandbox.OPT_OUT, "1")
    process._warn_of_opt_out.cache_clear()
    assert score(program("")).value == 1
    assert score(program("void* volatile all = malloc(5UL << 29); if (!all) return 1")).value == 0
    assert capsys.readouterr().err.count(f"warning: {sandbox.OPT_OUT} is set") == 1
