"""What the threads of the findings were doing in each sample."""

from hangdog.diagnosis.case import Case, doing
from hangdog.diagnosis.history import seconds_between
from hangdog.model.report import Sample

MOST_THREADS = 64


def timeline(case: Case) -> list[Sample]:
    culprits = [thread for finding in case.findings for thread in finding.threads]
    victims = [thread for finding in case.findings for thread in finding.victims]
    shown = list(dict.fromkeys(culprits + victims))[:MOST_THREADS]
    columns = []
    for number, sample in enumerate(case.samples):
        column = Sample(seconds_between(case.samples[0], sample) or number, devices=sample.devices)
        threads = {thread.id: thread for thread in sample.threads} if shown else {}
        waits = {wait.waiter: wait for wait in sample.waits} if shown else {}
        for thread_id in shown:
            if wait := waits.get(thread_id):
                column.doing[thread_id] = f"waiting for {wait.kind} {wait.resource or ''}".strip()
            elif thread_id in threads:
                column.doing[thread_id] = doing(threads[thread_id])
        columns.append(column)
    return columns
