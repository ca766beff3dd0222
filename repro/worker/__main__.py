"""The worker's entry point. `repro.process.Worker` starts it, with a job as its argument."""

import gc
import os
import sys

import msgspec

from repro.gpu import libraries
from repro.messages import Job, Probe, Run
from repro.worker.link import Link


def work(job: Job, link: Link) -> None:
    libraries.load(job.driver, job.gpus)
    if isinstance(job.task, Run):
        from repro.worker.launch import run

        run(job, job.task, link)
    elif isinstance(job.task, Probe):
        from repro.worker.probes import PROBES

        PROBES[job.task.name](job, link, *job.task.arguments)
    else:
        from repro.worker.health import describe

        describe(job, link)


def main() -> None:
    gc.disable()  # a destructor that calls the driver could become a trigger of its own
    job = msgspec.json.decode(sys.argv[1], type=Job)
    link = Link(job)
    link.guarded(work, job, link)
    os._exit(0)


main()
