"""Describes the machine, once each of its GPUs has run a kernel."""

import numpy as np

from repro.gpu import cuda, facts, libraries
from repro.messages import Job, Started
from repro.worker.link import Link


def describe(job: Job, link: Link) -> None:
    libraries.start(job.driver, job.gpus)
    for gpu in range(job.gpus):
        stream = cuda.Stream(gpu)
        answer = np.zeros(1, np.int32)
        address = cuda.allocate(answer.nbytes)
        stream.upload(address, answer)
        cuda.Kernel("pair_first", [cuda.POINTER], cuda.Library("pair")).launch(stream, 1, address)
        stream.download(answer, address)
        if answer[0] != 1:
            raise cuda.CudaError(f"a kernel on GPU {gpu} did not write its result")
    link.send(Started(facts.describe(job.driver)))
