"""Batches a second from the input pipeline alone, against the number of worker processes.

    python benchmarks/input_pipeline.py [--processes 0 1 2 4 8] [--batches 200]

With 0 processes, two threads make the batches in this one. The last column is the time that each
batch costs the trainer's own process, which is what limits the rate on a machine with many cores.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

from timing import table

import kdenoise
from kdenoise.datasets.sources import stock_photos
from kdenoise.datasets.workers import BatchMaker, usual_processes


def rate(sampler, processes, batches):
    maker = BatchMaker(sampler, processes)
    maker.start()
    began, used = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(processes or 2) as pool:
        for _ in pool.map(lambda step: maker.batch(step, 16, 0), range(batches)):
            pass
    seconds, own = time.perf_counter() - began, time.process_time() - used
    return processes, f"{batches / seconds:.0f}", f"{1000 * own / batches:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    usual = sorted({0, 1, 2, usual_processes() // 2, usual_processes()})
    parser.add_argument("--processes", type=int, nargs="+", default=usual)
    parser.add_argument("--batches", type=int, default=200)
    options = parser.parse_args()
    data = kdenoise.supervised_dataset(stock_photos(), "mixed", patch_size=64, augment=True)
    rows = [rate(data.sampler, count, options.batches) for count in options.processes]
    table(["processes", "batches of 16×64×64 a second", "ms of the trainer's process"], rows)


if __name__ == "__main__":
    main()
