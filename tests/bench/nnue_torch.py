"""The PyTorch baseline for NNUE: embedding_bag, SCReLU, one output, and fused AdamW.

Batches are built before the clock starts, so it pays nothing for its data.
"""

import argparse
import time

import numpy as np
import torch

RECORD = np.dtype(
    [("theirs", "<u8"), ("planes", "<u8", 3), ("score", "<f4"), ("result", "i1"), ("rest", "V3")]
)
KING = 5


def bits(boards):
    return ((boards[..., None] >> np.arange(64, dtype=np.uint64)) & np.uint64(1)).astype(np.int64)


def features(records, side, king_buckets):
    """The indices and offsets of one side's view; with 32 buckets the board is mirrored."""
    planes = bits(records["planes"])
    types = planes[:, 0] + 2 * planes[:, 1] + 4 * planes[:, 2] - 1
    enemy = bits(records["theirs"]) ^ side
    squares = np.broadcast_to(np.arange(64) ^ (56 * side), types.shape)
    bank = 0
    if king_buckets > 1:
        king = squares[(types == KING) & (enemy == 0)][:, None]
        mirror = np.where(king % 8 >= 4, 7, 0)
        squares = squares ^ mirror
        bank = king // 8 * 4 + (king ^ mirror) % 8
    present = types >= 0
    counts = present.sum(axis=1)
    indices = (768 * bank + 384 * enemy + 64 * types + squares)[present]
    return torch.from_numpy(indices), torch.from_numpy(np.cumsum(counts) - counts)


class Net(torch.nn.Module):
    def __init__(self, rows, width):
        super().__init__()
        self.table = torch.nn.EmbeddingBag(rows, width, mode="sum")
        torch.nn.init.normal_(self.table.weight, std=(2 / rows) ** 0.5)
        self.bias = torch.nn.Parameter(torch.zeros(width))
        self.output = torch.nn.Linear(2 * width, 1)

    def forward(self, views):
        sums = torch.cat([self.table(*view) + self.bias for view in views], dim=1)
        return self.output(sums.clamp(0, 1).square()).squeeze(1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("positions", help="records from dump_positions")
    parser.add_argument("--king-buckets", type=int, choices=[1, 32], default=1)
    parser.add_argument("--width", type=int, default=1024)
    parser.add_argument("--batch-size", type=int, default=16384)
    parser.add_argument("--steps", type=int, default=16)
    parser.add_argument("--num-threads", type=int, default=2)
    args = parser.parse_args()
    torch.set_num_threads(args.num_threads)

    records = np.fromfile(args.positions, dtype=RECORD)
    batches = []
    for start in range(0, len(records) - args.batch_size + 1, args.batch_size):
        part = records[start : start + args.batch_size]
        views = [features(part, side, args.king_buckets) for side in (0, 1)]
        batches.append((views, torch.sigmoid(torch.from_numpy(part["score"].copy()) / 400)))

    net = Net(768 * args.king_buckets, args.width)
    optimizer = torch.optim.AdamW(net.parameters(), lr=1e-3, fused=True)

    def train(steps):
        for step in range(steps):
            views, target = batches[step % len(batches)]
            optimizer.zero_grad()
            (torch.sigmoid(net(views)) - target).square().mean().backward()
            optimizer.step()

    train(3)
    start, cpu_start = time.perf_counter(), time.process_time()
    train(args.steps)
    count = args.steps * args.batch_size
    print("examples-per-second", count / (time.perf_counter() - start))
    print("examples-per-cpu-second", count / (time.process_time() - cpu_start))


if __name__ == "__main__":
    main()
