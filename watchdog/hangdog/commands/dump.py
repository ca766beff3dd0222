"""`hangdog dump`: who waits for whom in live processes."""

import argparse
from functools import partial

from hangdog.collect import INTERVAL, SAMPLES, collect
from hangdog.commands.output import add_output_options, deliver
from hangdog.errors import HangdogError

MAX_SAMPLES = 1000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pids", nargs="*", type=_pid, metavar="PID", help="a process, taken with its descendants"
    )
    parser.add_argument(
        "--samples",
        type=partial(_up_to, MAX_SAMPLES),
        default=SAMPLES,
        metavar="N",
        help=f"how many, {INTERVAL} s apart (default {SAMPLES}); one cannot tell slow from stuck",
    )
    parser.add_argument("--slurm-job", metavar="ID", help="dump every node of this job, by srun")
    parser.add_argument(
        "--slurm-timeout",
        type=partial(_up_to, 3600),
        default=30,
        metavar="SECONDS",
        help="how long a node has to answer, beyond its samples (default 30)",
    )
    parser.add_argument(
        "--nccl-ras",
        action="store_true",
        help="ask NCCL's RAS service too; such queries have crashed jobs",
    )
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    _check(args)
    if args.pids:
        samples = collect(args.pids, args.samples)
    else:
        from hangdog.slurm.collect import collect_job

        timeout = args.slurm_timeout + INTERVAL * (args.samples - 1)
        samples = collect_job(args.slurm_job, args.samples, timeout)
    from hangdog.diagnosis.engine import diagnose

    if args.nccl_ras:
        from hangdog.ras import add_ras
        from hangdog.render.stored import save

        if args.out:  # first, since the query may crash the job or be interrupted
            save(diagnose(samples), args.out)
        add_ras(samples[-1])
    report = diagnose(samples)
    samples.clear()  # with thousands of threads, the output needs their room
    return deliver(report, args)


def _check(args: argparse.Namespace) -> None:
    if bool(args.pids) == (args.slurm_job is not None):
        raise HangdogError(
            "name either processes or a Slurm job",
            "Try `hangdog dump PID` or `hangdog dump --slurm-job ID`.",
        )
    if args.nccl_ras and not args.pids:
        raise HangdogError(
            "--nccl-ras needs a PID", "Run it on any one node: RAS answers for the whole job."
        )


def _pid(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a process id; try `pgrep -f NAME`")
    return int(text)


def _up_to(limit: int, text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= limit:
        raise argparse.ArgumentTypeError(f"must be from 1 to {limit}")
    return int(text)
