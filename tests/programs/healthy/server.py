"""asyncio, in front of a pool of threads and both kinds of process pool. It is given a port."""

import asyncio
import multiprocessing
import signal
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor


def work(size):
    return sum(number * number for number in range(size))


async def serve(pool, executor):
    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        run = asyncio.get_running_loop().run_in_executor
        await asyncio.gather(
            run(threads, work, 50_000),
            run(threads, pool.map, work, [20_000] * 2),
            run(executor, work, 20_000),
        )
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
        writer.close()

    threads = ThreadPoolExecutor(6)
    await (await asyncio.start_server(answer, "127.0.0.1", sys.argv[1])).serve_forever()


if __name__ == "__main__":
    signal.alarm(300)
    with multiprocessing.Pool(2) as workers:
        asyncio.run(serve(workers, ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))))
