"""Inference and judging: one task for each model, benchmark task and length."""

import importlib
import os
import socket
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from prefect import State, flow, get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext, TaskRunContext
from prefect.exceptions import FailedRun
from prefect.flow_engine import run_flow
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run
from prefect.states import Completed, Failed, Pending
from prefect.task_runners import ThreadPoolTaskRunner

from hayrick.core import console
from hayrick.core.errors import HayrickError, first_line, some_of
from hayrick.core.runtime import RUN_NAME
from hayrick.flows.results import note_flow_run
from hayrick.flows.server import PARENT_TASK, connected, embedded_database
from hayrick.inference.cluster import dispatch_to_cluster, send_remote_job
from hayrick.inference.dispatch import dispatch
from hayrick.inference.send_plan import LOG, OPEN_PLANS, Ending, SendPlan
from hayrick.planning.settings import load_settings
from hayrick.storage.workspace import Workspace

# The lines on a task's requests go to that task's log. Prefect's own stay at the level that is set.
LOG.addHandler(_handler := APILogHandler())
_handler.addFilter(lambda _line: bool(TaskRunContext.get() or FlowRunContext.get()))


# Replies go to Hayrick's store as they arrive, and each request is retried by itself, so Prefect
# neither caches nor retries.
@task(cache_policy=NO_CACHE, task_run_name="{job}")
def send(plan_id: str, job: str) -> State[None]:
    """Send the requests of one model for one benchmark task and length."""
    return _state(job, _send_job(plan_id, job))


def _send_job(plan_id: str, job: str) -> Ending:
    """Ray pickles a task with every global that it names, and an open plan holds locks."""
    if plan_id in OPEN_PLANS:
        return OPEN_PLANS[plan_id].run_task(job)
    return send_remote_job(Path(plan_id), job)


@flow(name="hayrick-infer")
def infer(plan_id: str) -> State[None]:
    """Ask the models for the replies that are not stored yet.

    There is a task for each model, benchmark task and length. A task fails if any of its requests
    gets no reply that can be scored. The scores are in the artifact `hayrick-scores`.
    """
    return _send_all(plan_id)


@flow(name="hayrick-judge")
def judge(plan_id: str) -> State[None]:
    """Ask the judge for the verdicts that are not stored yet, in a task for each score."""
    return _send_all(plan_id)


def _send_all(plan_id: str) -> State[None]:
    plan = OPEN_PLANS[plan_id]
    held = list(plan.failures)  # Such as prompts that are known to be too long.
    if PARENT_TASK not in os.environ:  # A scheduled run publishes its scores itself.
        note_flow_run(plan.workspace, str(flow_run.id), embedded_database())
    for queue in plan.queues:
        LOG.info(f"Sending {console.count(len(queue.keys), 'request')} to {queue.model.label}.")
    _fan_out(plan_id)
    return _state("All requests", plan.ending([*plan.keys, *held]))


def _state(name: str, ending: Ending) -> State[None]:
    (LOG.info if ending.complete else LOG.error)(f"{name}. {ending.message}")
    state: State[None] = (Completed if ending.complete else Failed)(message=ending.message)
    return state


def _fan_out(plan_id: str) -> None:
    context = FlowRunContext.get()
    if context is None or isinstance(context.task_runner, ThreadPoolTaskRunner):
        dispatch(OPEN_PLANS[plan_id], lambda job, _gpus: _submit(plan_id, job))
        return
    from prefect_ray.context import remote_options

    def submit(job: str, gpus: int) -> Callable[[], None]:
        with remote_options(num_gpus=gpus):
            return _submit(plan_id, job)

    dispatch_to_cluster(OPEN_PLANS[plan_id], submit)


def _submit(plan_id: str, job: str) -> Callable[[], None]:
    future = send.submit(plan_id, job)

    def wait() -> None:
        with suppress(FailedRun):  # Failed requests stop no others, unlike an error.
            future.result()

    return wait


def run(plan_id: str) -> None:
    """Run the plan's flow: on Ray if `params.yaml` names it, and as a scheduled run's subflow."""
    plan = OPEN_PLANS[plan_id]
    name, chosen = _run_name(plan), judge if plan.stage == "judge" else infer
    chosen = chosen.with_options(flow_run_name=lambda: name)
    if address := load_settings(Workspace.find().params).ray:
        _require_cluster(address)
        from prefect_ray import RayTaskRunner

        options = {"logging_level": "ERROR", "log_to_driver": False}
        chosen = chosen.with_options(task_runner=RayTaskRunner(address, init_kwargs=options))
    with connected() as server, suppress(FailedRun):  # The check stage reports failed requests.
        if PARENT_TASK not in os.environ or server.password:  # Ours does not know that task.
            chosen(plan_id)
            return
        parent, parameters = uuid.UUID(os.environ[PARENT_TASK]), {"plan_id": plan_id}
        with get_client(sync_client=True) as client:
            child = client.create_flow_run(
                chosen, parameters=parameters, parent_task_run_id=parent, state=Pending()
            )
        run_flow(chosen, flow_run=child, parameters=parameters)


def _run_name(plan: SendPlan) -> str:
    models = some_of([queue.model.label for queue in plan.queues], 3)
    work = f"{console.count(len(plan.keys), 'request')} to {models}"
    return ": ".join(filter(None, [os.environ.get(RUN_NAME), work]))


def _require_cluster(address: str) -> None:
    """Ray itself would try a wrong address for many minutes."""
    if importlib.util.find_spec("prefect_ray") is None:
        raise HayrickError(
            "The setting 'ray' needs Ray, which is not installed. In a clone of Hayrick, run: pip "
            'install ".[ray]".'
        )
    place = urlsplit(address if "://" in address else f"//{address}")
    try:
        socket.create_connection((place.hostname, place.port or 0), timeout=10).close()
    except (OSError, ValueError) as error:
        raise HayrickError(
            f"Cannot reach Ray at {address} ({first_line(error)}). Start the cluster, or correct "
            "'ray' in params.yaml, which should be HOST:PORT."
        ) from None
