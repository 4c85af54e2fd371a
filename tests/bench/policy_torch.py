"""The policy network in PyTorch: a judge of our gradients, and the baseline for our speed."""

import argparse
import json
import struct
import time
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

INPUT_PLANES = 109
POLICY_PLANES = 73
POLICY_SIZE = 64 * POLICY_PLANES
TEMPERATURE = 5
DISTILLATION_WEIGHT = 0.6
SEARCH_VALUE_WEIGHT = 0.15
L2 = 1e-4


def read_tensors(path):
    """The metadata and the tensors of a safetensors file."""
    data = bytearray(Path(path).read_bytes())
    (length,) = struct.unpack_from("<Q", data)
    header = json.loads(data[8 : 8 + length])
    metadata = header.pop("__metadata__", {})
    tensors = {}
    for name, entry in header.items():
        begin, end = (8 + length + offset for offset in entry["data_offsets"])
        dtype = {"F32": torch.float32, "I64": torch.int64, "U8": torch.uint8}[entry["dtype"]]
        tensors[name] = torch.frombuffer(data[begin:end], dtype=dtype).reshape(entry["shape"])
    return metadata, tensors


def in_file_order(tensor):
    """A view of a tensor as a model file has it: a convolution's inputs come last."""
    return tensor.permute(0, 2, 3, 1) if tensor.dim() == 4 else tensor


class Net(nn.Module):
    def __init__(self, blocks, channels, value_width):
        super().__init__()
        # By their names in a model file.
        self.layers = {}
        self.stem = nn.Sequential(
            self.convolution(f"initial/conv2d_{channels}", INPUT_PLANES, channels, 3),
            self.activation("initial/batchnorm", channels),
        )
        self.blocks = nn.ModuleList(self.block(index, channels) for index in range(blocks))
        self.tower = self.activation("tower/batchnorm", channels)
        self.policy = nn.Sequential(
            self.convolution(f"policy/conv2d_{channels}", channels, channels, 3),
            self.activation("policy/batchnorm", channels),
            self.named("OutputPolicy", nn.Conv2d(channels, POLICY_PLANES, 1)),
            nn.Flatten(),
        )
        self.value = self.value_head("value", "OutputValue", channels, value_width)
        self.search_value = self.value_head("mcts_value", "OutputMctsValue", channels, value_width)

    def named(self, name, layer):
        self.layers[name] = layer
        return layer

    def convolution(self, name, inputs, outputs, side):
        return self.named(name, nn.Conv2d(inputs, outputs, side, padding=side // 2, bias=False))

    def activation(self, name, channels):
        norm = self.named(name, nn.BatchNorm2d(channels, eps=1e-3, momentum=0.01))
        return nn.Sequential(norm, nn.ReLU(inplace=True))

    def block(self, index, channels):
        prefix = f"residual_{index}/"
        return nn.Sequential(
            self.activation(prefix + "batchnorm_0", channels) if index > 0 else nn.Identity(),
            self.convolution(f"{prefix}conv2d_0_{channels}", channels, channels, 3),
            self.activation(prefix + "batchnorm_1", channels),
            self.convolution(f"{prefix}conv2d_1_{channels}", channels, channels, 3),
        )

    def value_head(self, name, output, channels, width):
        return nn.Sequential(
            self.convolution(f"{name}/conv2d_1", channels, 1, 1),
            self.activation(f"{name}/batchnorm", 1),
            nn.Flatten(),
            self.named(f"{name}/dense_{width}", nn.Linear(64, width)),
            nn.ReLU(),
            self.named(output, nn.Linear(width, 1)),
            nn.Tanh(),
            nn.Flatten(0),
        )

    def encode(self, images):
        x = self.stem(images)
        for block in self.blocks:
            x = x + block(x)
        return self.tower(x)

    def forward(self, images):
        x = self.encode(images)
        return self.policy(x), self.value(x), self.search_value(x)

    def tensors(self):
        """Parameters and statistics, by their names in a model file."""
        named = {}
        for name, layer in self.layers.items():
            if isinstance(layer, nn.BatchNorm2d):
                own = {"gamma": layer.weight, "beta": layer.bias}
                own |= {"moving_mean": layer.running_mean, "moving_variance": layer.running_var}
            else:
                own = {"kernel": layer.weight, "bias": layer.bias}
            named |= {f"{name}/{key}_0": value for key, value in own.items() if value is not None}
        return named


def load_model(path):
    metadata, tensors = read_tensors(path)
    sizes = ("blocks", "channels", "value-width")
    net = Net(*(int(metadata["architecture." + size]) for size in sizes))
    for name, tensor in net.tensors().items():
        in_file_order(tensor.detach()).copy_(tensors[name])
    return net


def expand(planes):
    """Images from rows of 109 words."""
    images = ((planes[..., None] >> torch.arange(64, device=planes.device)) & 1).float()
    images[:, -1] = planes[:, -1:] / 99
    return images.reshape(-1, INPUT_PLANES, 8, 8)


def metrics(net, teacher, images, targets, policy):
    """Means over a batch, without L2. A row of targets is result, search value and its weight."""
    logits, value, search_value = net(images)
    policy_loss = functional.cross_entropy(logits, policy)
    if teacher is not None:
        with torch.no_grad():
            taught = (teacher(images)[0] / TEMPERATURE).softmax(dim=1)
        soft = TEMPERATURE**2 * functional.cross_entropy(logits / TEMPERATURE, taught)
        policy_loss = DISTILLATION_WEIGHT * soft + (1 - DISTILLATION_WEIGHT) * policy_loss
    value_loss = (value - targets[:, 0]).square().mean()
    search_loss = ((search_value - targets[:, 1]).square() * targets[:, 2]).mean()
    return {
        "total": value_loss + SEARCH_VALUE_WEIGHT * search_loss + policy_loss,
        "value": value_loss,
        "search-value": search_loss,
        "policy": policy_loss,
        "accuracy": (logits.argmax(dim=1) == policy.argmax(dim=1)).float().mean(),
    }


def new_optimizer(net, rate, fused=False):
    kernels = [tensor for tensor in net.parameters() if tensor.dim() > 1]
    others = [tensor for tensor in net.parameters() if tensor.dim() == 1]
    groups = [{"params": kernels, "weight_decay": 2 * L2}, {"params": others}]
    return torch.optim.SGD(groups, lr=rate, momentum=0.9, fused=fused)


def load_teacher(args):
    return load_model(args.teacher).eval() if args.teacher else None


def print_gradients(args):
    """Prints the metrics and each tensor's gradient, summed over a batch in double precision."""
    net = load_model(args.model).double()
    teacher = load_teacher(args)
    batch = read_tensors(args.batch)[1]
    data = (expand(batch["planes"]), batch["targets"], batch["policy"])
    means = metrics(net, teacher and teacher.double(), *(tensor.double() for tensor in data))
    count = len(batch["planes"])
    (means["total"] * count).backward()
    for name, mean in means.items():
        print(name, mean.item() * count)
    for name, tensor in net.tensors().items():
        if tensor.grad is not None:
            print(name, *in_file_order(tensor.grad).flatten().tolist())


def as_graph(step, optimizer):
    """Warms a step up on a side stream, as capture demands, and returns its replay."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    optimizer.zero_grad()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def prepare_device(baseline):
    torch.set_float32_matmul_precision("highest" if baseline == "cpu" else "high")
    torch.backends.cudnn.benchmark = True
    return "cpu" if baseline == "cpu" else "cuda"


def time_steps(find_loss, optimizer, args):
    """Wall and CPU seconds for args.steps updates, after a warm-up."""
    device = prepare_device(args.baseline)
    tuned = args.baseline == "tuned"

    def step():
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=tuned, cache_enabled=False):
            loss = find_loss()
        loss.backward()
        optimizer.step()

    run = as_graph(step, optimizer) if tuned else step

    def seconds_for(steps):
        start, cpu_start = time.perf_counter(), time.process_time()
        for _ in range(steps):
            run()
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - start, time.process_time() - cpu_start

    # On a CPU the second step is still up to a tenth slower than later ones.
    seconds_for(2 if device == "cpu" else 10)
    return seconds_for(args.steps)


def print_speed(args):
    """Times training steps on one random batch that is already on the device."""
    device = prepare_device(args.baseline)
    tuned = args.baseline == "tuned"
    # oneDNN too runs the student faster with channels last.
    order = torch.contiguous_format if args.baseline == "plain" else torch.channels_last
    net = load_model(args.model).to(device, memory_format=order)
    teacher = load_teacher(args)
    teacher = teacher and teacher.to(device, memory_format=order)
    size = args.batch_size
    images = (torch.rand(size, INPUT_PLANES, 8, 8) < 0.1).float().to(device, memory_format=order)
    targets = torch.rand(size, 3, device=device)
    policy = torch.rand(size, POLICY_SIZE, device=device).softmax(dim=1)
    optimizer = new_optimizer(net, 1e-3, fused=tuned)
    score = torch.compile(metrics) if tuned else metrics
    wall, cpu = time_steps(
        lambda: score(net, teacher, images, targets, policy)["total"], optimizer, args
    )
    print("examples-per-second", args.steps * size / wall)
    print("examples-per-cpu-second", args.steps * size / cpu)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    modes = parser.add_subparsers(required=True)

    def add_mode(name, run):
        mode = modes.add_parser(name, help=run.__doc__)
        mode.set_defaults(run=run)
        mode.add_argument("model", help="from nnet-init or nnet-train")
        mode.add_argument("--teacher")
        mode.add_argument("--num-threads", type=int, default=2)
        return mode

    gradients = add_mode("gradients", print_gradients)
    gradients.add_argument("batch", help="safetensors with planes, targets and policy")

    speed = add_mode("speed", print_speed)
    speed.add_argument("--baseline", choices=["cpu", "plain", "tuned"], default="cpu")
    speed.add_argument("--batch-size", type=int, default=512)
    speed.add_argument("--steps", type=int, default=4)

    args = parser.parse_args()
    torch.set_num_threads(args.num_threads)
    args.run(args)


if __name__ == "__main__":
    main()
