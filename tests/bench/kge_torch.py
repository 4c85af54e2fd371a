"""The PyTorch baseline for graphs: ComplEx, KvsAll with sp_ and _po, kl and Adagrad.

Labels are sparse, both query types share one product, and batches are built before the clock
starts. On the CPU it runs one thread and counts CPU time. With --gpu it is tuned: bf16, compiled,
fused Adam, and the whole step in a CUDA graph.
"""

import argparse
import collections
import gzip
import pathlib
import statistics
import time

import torch

BATCH = 1024
DIMENSION = 256


def read_graph(folder):
    """The numbers of entities and relations, and the training queries with their answers."""
    entities, relations = {}, {}
    answers = collections.defaultdict(list)
    for split in ("train", "valid", "test"):
        with gzip.open(folder / f"{split}.txt.gz", "rt") as lines:
            for line in lines:
                names = line.strip().split("\t")
                s, o = (entities.setdefault(name, len(entities)) for name in names[::2])
                p = relations.setdefault(names[1], len(relations))
                if split == "train":
                    answers[s, p, 1].append(o)
                    answers[o, p, -1].append(s)
    return len(entities), len(relations), list(answers.items())


def make_batches(examples, device):
    """Keys and (row, answer, target) lists, padded to one shape for a CUDA graph."""
    order = torch.randperm(len(examples)).tolist()
    parts = [[examples[i] for i in order[at : at + BATCH]] for at in range(0, len(order), BATCH)]
    most = max(sum(len(answers) for _, answers in part) for part in parts)
    batches = []
    for part in parts:
        keys = [key for key, _ in part]
        labels = [(row, a, 1 / len(each)) for row, (_, each) in enumerate(part) for a in each]
        if device == "cuda":
            keys += keys[:1] * (BATCH - len(keys))
            labels += [(0, 0, 0.0)] * (most - len(labels))
        columns = [*zip(*keys, strict=True), *zip(*labels, strict=True)]
        batches.append([torch.tensor(column, device=device) for column in columns])
    return batches


def loss_of(entities, relations, entity, relation, direction, rows, answers, targets):
    re, im = entities[entity].chunk(2, dim=1)
    cos, sin = relations[relation].chunk(2, dim=1)
    sin = sin * direction[:, None]
    vectors = torch.cat([re * cos - im * sin, re * sin + im * cos], dim=1)
    with torch.autocast("cuda", torch.bfloat16, enabled=entities.is_cuda):
        scores = vectors @ entities.T
    return -(scores.float().log_softmax(dim=1)[rows, answers] * targets).sum() / len(entity)


def as_cuda_graph(step, first_batch):
    inputs = [tensor.clone() for tensor in first_batch]
    warm_up = torch.cuda.Stream()
    warm_up.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(warm_up):
        for _ in range(3):
            step(inputs)
    torch.cuda.current_stream().wait_stream(warm_up)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(inputs)

    def replay(batch):
        torch._foreach_copy_(inputs, batch)
        graph.replay()

    return replay


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--epochs", type=int, default=5)
    options = parser.parse_args()
    device = "cuda" if options.gpu else "cpu"
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    entity_count, relation_count, examples = read_graph(options.folder)
    if options.gpu:
        entity_count = -(-entity_count // 64) * 64
    tables = [
        torch.nn.Parameter(0.1 * torch.randn(rows, DIMENSION, device=device))
        for rows in (entity_count, relation_count)
    ]
    if options.gpu:
        optimizer = torch.optim.Adam(tables, fused=True, capturable=True)
    else:
        optimizer = torch.optim.Adagrad(tables, lr=0.2, fused=True)
    loss = torch.compile(loss_of) if options.gpu else loss_of

    def step(batch):
        optimizer.zero_grad()
        loss(*tables, *batch).backward()
        optimizer.step()

    batches = make_batches(examples, device)
    run = as_cuda_graph(step, batches[0]) if options.gpu else step
    clock = time.perf_counter if options.gpu else time.process_time
    seconds = []
    for _ in range(options.epochs):
        start = clock()
        for batch in batches:
            run(batch)
        if options.gpu:
            torch.cuda.synchronize()
        seconds.append(clock() - start)
    key = "examples-per-second" if options.gpu else "examples-per-cpu-second"
    print(key, len(examples) / statistics.median(seconds[1:]))


if __name__ == "__main__":
    main()
