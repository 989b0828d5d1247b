"""No sequence of ordinary commands loses a paid reply or a score, or buys a reply twice.

People in several clones run seeded, random commands against real git and DVC. For a longer search:
HAYRICK_TEST_SEEDS=0-19 HAYRICK_TEST_STEPS=60 pytest tests/end_to_end/test_sequences.py
"""

import os
import random
import re
import signal
from dataclasses import dataclass, field

import pytest

import hayrick
from hayrick.storage.replies import all_replies
from support.forked import Forked, ForkedLab
from support.lab import Lab, command, served

FIRST, _, LAST = os.environ.get("HAYRICK_TEST_SEEDS", "0").partition("-")
STEPS = int(os.environ.get("HAYRICK_TEST_STEPS", "14"))
BUSY = re.compile("Wait for|is busy|Unable to acquire lock")


def contents(store):
    """Each reply's serial number and each score's id."""
    replies = (r for folder in store.replies.glob("*") for r in all_replies(store, folder.name))
    return {reply.text for reply in replies} | {path.stem for path in store.scores.glob("*.json")}


def archive_hashes(lock):
    return tuple(re.findall(r"path: data/archive(?:\.json)?\n.*\n *md5: (\S+)", lock))


@dataclass
class Person:
    lab: Lab
    has: set = field(default_factory=set)  # What the next archive must hold.

    def git(self, *words):
        return command("git", *words, cwd=self.lab.root, status=None)

    def locked(self):
        lock = self.lab.root / "dvc.lock"
        return archive_hashes(lock.read_text()) if lock.exists() else ()


class Team:
    """The commands, and a model of what each person and each archive has."""

    def __init__(self, folder, start_server, seed):
        self.folder, self.random, self.server = folder, random.Random(seed), start_server(self.sell)
        self.sold, self.archives, self.people = {}, {}, []
        first = ForkedLab(folder / "first")
        self.configure(first)
        first.dvc("remote", "add", "--default", "shared", folder / "remote")
        first.git("add", "--all")
        first.git("commit", "-m", "Start")
        first.git("branch", "--move", "main")
        command("git", "clone", "--bare", first.root, folder / "origin.git")
        self.clone()
        self.clone()

    def sell(self, call):
        serial = f"reply {len(self.sold)}"
        self.sold[serial] = (call.body["model"], call.prompt)
        return serial

    def configure(self, lab):
        model = served(self.server, model=self.random.choice("ab"), concurrency=1)
        data = {"samples": self.random.randint(1, 4), "seed": self.random.randrange(3)}
        lab.configure("haystack/needle", model, lengths=256, **data)

    def do(self, who, *words, times=1, kill_at=None):
        """Run a command, and check that nothing was bought that this person has or can fetch."""
        who.has |= self.in_history(who)
        before, locked = len(self.sold), who.locked()
        started = [Forked(who.lab.root, *words, kill_at=kill_at) for _ in range(times)]
        ended = sorted(each.wait() for each in started)
        status, output = ended[0][0], "\n".join(output for _, output in ended)
        print(f"  {who.lab.root.name}$", *words, "->", *(status for status, _ in ended))
        assert "Traceback" not in output, output
        assert "unexpected error" not in output, output
        bought, stored = list(self.sold)[before:], contents(who.lab.workspace.store)
        if status == -signal.SIGKILL and bought and bought[-1] not in stored:
            bought.pop()  # It was on its way.
        for serial in bought:
            assert self.sold[serial] not in map(self.sold.get, who.has), f"{serial} bought twice"
            who.has.add(serial)
        assert stored >= set(bought)
        who.has |= stored
        if who.locked() != locked:
            self.note_archive(who)
        return status, output

    def note_archive(self, who):
        """An archive that is new must hold all that its author has."""
        if (hashes := who.locked()) and hashes not in self.archives:
            self.archives[hashes] = contents(who.lab.workspace.archive)
            assert self.archives[hashes] >= who.has

    def in_history(self, who):
        """What the pushed archives of this branch's commits hold."""
        locks = who.git("log", "--full-history", "-m", "-p", "--", "dvc.lock").stdout
        pushed = {path.parent.name + path.name for path in self.folder.glob("remote/files/md5/*/*")}
        named = (each for each in self.archives if each[1] in locks and pushed >= set(each))
        return set().union(*(self.archives[each] for each in named))

    def complete(self, who, *words, times=1):
        """Run the pipeline to its end, following the advice that it gives."""
        status, output = self.do(who, *words, times=times)
        if status and BUSY.search(output) and times > 1:
            status, output = self.do(who, *words)
        if status and "dvc pull" in output:
            self.dvc_pull(who)
            status, output = self.do(who, *words)
        if status and "delete dvc.lock" in output:  # Its author's `dvc gc` came before the push.
            (who.lab.root / "dvc.lock").unlink()
            status, output = self.do(who, *words)
        assert status == 0, output
        assert contents(who.lab.workspace.archive) >= who.has

    def commit(self, who):
        who.git("add", "--all")
        who.git("commit", "-m", "Evaluate")

    def join(self, who, verb, other):
        """Merge or rebase, and settle conflicts for one side."""
        self.commit(who)
        side = self.random.choice(["ours", "theirs"])
        print(f"  {who.lab.root.name}$ git {verb} -X {side} {other}")
        done = who.git(verb, "--strategy-option", side, other)
        while done.returncode and "CONFLICT" in done.stdout:  # One side has deleted a file.
            who.git("add", "--all")
            done = who.git("-c", "core.editor=true", verb, "--continue")
        assert done.returncode == 0, done.stdout + done.stderr

    # The steps.

    def run(self, who):
        self.configure(who.lab)
        self.complete(who, *self.random.choice([("hayrick", "run"), ("dvc", "repro")]))

    def run_twice_at_once(self, who):
        self.configure(who.lab)
        self.complete(who, *self.random.choice([("hayrick", "run"), ("dvc", "repro")]), times=2)

    def run_and_kill(self, who):
        self.configure(who.lab)
        self.do(who, "hayrick", "run", kill_at=self.random.randint(1, 400))

    def run_until_infer(self, who):
        self.configure(who.lab)
        self.do(who, "dvc", "repro", "infer")

    def force_one_stage(self, who):
        self.dvc_pull(who)
        self.do(who, "dvc", "repro", "-f", "-s", self.random.choice(["infer", "score"]))

    def experiment(self, who):
        self.commit(who)
        place = self.random.choice([(), ("--temp",)])
        self.do(who, "dvc", "exp", "run", *place, "-S", f"data.samples={self.random.randint(1, 6)}")

    def gc(self, who):
        self.do(who, *self.random.choice([("hayrick", "gc", "--yes"), ("dvc", "gc", "-wf")]))

    def dvc_checkout(self, who):
        self.do(who, "dvc", "checkout", "--force")

    def dvc_pull(self, who):
        self.do(who, "dvc", "pull", "--force")

    def delete_an_archived_log(self, who):
        store, archive = who.lab.workspace.store, who.lab.workspace.archive
        logs = sorted(archive.name_of(path) for path in archive.replies.glob("*/*"))
        if logs and contents(archive) == self.archives.get(who.locked()):
            (store.root / logs[0]).unlink(missing_ok=True)
            self.run(who)

    def switch_branch(self, who):
        self.commit(who)
        name = self.random.choice(["main", "side"])
        who.git("branch", name)
        assert who.git("switch", name).returncode == 0

    def merge_branch(self, who):
        who.git("branch", name := self.random.choice(["main", "side"]))
        self.join(who, "merge", name)

    def discard_changes(self, who):
        who.git("reset", "--hard")

    def pull(self, who):
        who.git("fetch")
        self.join(who, self.random.choice(["merge", "rebase"]), "origin/main")

    def push(self, who):
        self.commit(who)
        self.do(who, "dvc", "push")
        who.git("fetch")
        self.join(who, "merge", "origin/main")
        assert who.git("push", "origin", "HEAD:main").returncode == 0

    def clone(self, _who=None):
        root = self.folder / f"clone{len(self.people)}"
        command("git", "clone", self.folder / "origin.git", root)
        self.people.append(who := Person(Lab(root, init=False)))
        who.git("config", "user.name", "Test")
        who.git("config", "user.email", "test@localhost")
        return who

    def step(self):
        weights = {
            self.run: 5,
            self.push: 5,
            self.pull: 3,
            self.run_and_kill: 2,
            self.force_one_stage: 2,
            self.experiment: 2,
            self.gc: 2,
            self.switch_branch: 2,
            self.merge_branch: 2,
            self.run_twice_at_once: 1,
            self.run_until_infer: 1,
            self.dvc_checkout: 1,
            self.dvc_pull: 1,
            self.delete_an_archived_log: 1,
            self.discard_changes: 1,
            self.clone: 1,
        }
        (step,) = self.random.choices(list(weights), list(weights.values()))
        who = self.random.choice(self.people[:1] + self.people[-2:])
        print(step.__name__, who.lab.root.name)
        step(who)


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
def test_every_reply_and_score_survives_and_none_is_bought_twice(seed, tmp_path, scripted_server):
    team = Team(tmp_path, scripted_server, seed)
    for _ in range(STEPS):
        team.step()

    for who in team.people:
        team.complete(who, "hayrick", "run")
        team.push(who)
    everything = set().union(*(who.has for who in team.people))
    newcomer, sold = team.clone(), len(team.sold)
    team.complete(newcomer, "hayrick", "run")
    assert contents(newcomer.lab.workspace.archive) >= everything
    print(f"{sold} replies were bought, and {len(team.archives)} archives written")
    for score in newcomer.lab.workspace.archive.scores.iterdir():
        audit = hayrick.audit(score.stem, verify=True, workspace=newcomer.lab.root)
        assert audit["verification"]["status"] == "verified"
