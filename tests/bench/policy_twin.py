"""Repeats a run of nnet-train in PyTorch, and prints its figures on the held-out games.

It takes the same starting weights and batches, and each step's rate from the log of that run, which
must have had --log-interval=1, --optimizer=momentum, --l2=2e-4 and the default loss. dump_games
must be in $PATH.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy
import policy_torch
import torch

MOMENTUM = 0.9
TARGETS = numpy.dtype([("values", "<f4", 3), ("begin", "<i4"), ("end", "<i4")])
MOVE_SHARE = numpy.dtype([("move", "<i4"), ("share", "<f4")])


def read_array(stream, dtype, count):
    return numpy.frombuffer(stream.read(count * numpy.dtype(dtype).itemsize), dtype).copy()


def batches(args, *options):
    """Images, targets and dense policies."""
    command = ["dump_games", f"--seed={args.seed}", f"--batch-size={args.batch_size}", *options]
    with subprocess.Popen([*command, *args.games], stdout=subprocess.PIPE) as dump:
        while dump.stdout.peek(1):
            positions, entries = read_array(dump.stdout, "<i8", 2)
            planes = read_array(dump.stdout, "<i8", positions * policy_torch.INPUT_PLANES)
            targets = read_array(dump.stdout, TARGETS, positions)
            shares = read_array(dump.stdout, MOVE_SHARE, entries)
            policy = numpy.zeros((positions, policy_torch.POLICY_SIZE), numpy.float32)
            for row, (_, begin, end) in zip(policy, targets, strict=True):
                row[shares["move"][begin:end]] = shares["share"][begin:end]
            images = policy_torch.expand(torch.from_numpy(planes).reshape(positions, -1))
            yield (
                images.contiguous(memory_format=torch.channels_last),
                torch.tensor(targets["values"].copy()),
                torch.from_numpy(policy),
            )
    if dump.returncode != 0:
        raise SystemExit("dump_games failed")


def logged_rates(log_dir):
    entries = map(json.loads, (Path(log_dir) / "scalars.jsonl").read_text().splitlines())
    steps = [entry for entry in entries if entry["run"] == "training"]
    if len(steps) != steps[-1]["step"]:
        raise SystemExit(f"{log_dir}: expected a run with --log-interval=1")
    return [entry["scalars"]["parameters/learning rate"] for entry in steps]


def train(net, args):
    rates = logged_rates(args.log_dir)
    teacher = policy_torch.load_teacher(args)
    velocities = {weights: torch.zeros_like(weights) for weights in net.parameters()}
    for rate, batch in zip(rates, batches(args, f"--steps={len(rates)}"), strict=True):
        net.zero_grad()
        policy_torch.metrics(net, teacher, *batch)["total"].backward()
        with torch.no_grad():
            for weights, velocity in velocities.items():
                if weights.dim() > 1:
                    weights.grad.add_(weights, alpha=2 * policy_torch.L2)
                weights += velocity.mul_(MOMENTUM).sub_(weights.grad, alpha=rate)


@torch.no_grad()
def evaluate(net, args):
    net.eval()
    sums = {"accuracy": 0, "policy": 0, "value": 0}
    examples = 0
    for batch in batches(args, "--held-out"):
        means = policy_torch.metrics(net, None, *batch)
        examples += len(batch[0])
        for name in sums:
            sums[name] += means[name].item() * len(batch[0])
    for name, total in sums.items():
        print(name if name == "accuracy" else name + "-loss", total / examples)
    print("examples", examples)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the one that the run started from")
    parser.add_argument("log_dir")
    parser.add_argument("games", nargs="+")
    parser.add_argument("--teacher")
    parser.add_argument("--batch-size", type=int, default=512)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--num-threads", type=int, default=2)
    args = parser.parse_args()
    torch.set_num_threads(args.num_threads)
    net = policy_torch.load_model(args.model).to(memory_format=torch.channels_last)
    train(net, args)
    evaluate(net, args)


if __name__ == "__main__":
    main()
