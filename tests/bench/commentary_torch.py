"""The commentary decoder in PyTorch: a judge of our gradients, and the baseline for our speed."""

import argparse
import math

import policy_torch
import torch
from torch import nn
from torch.nn import functional

PREFIX = "decoder/"
PAD = 0
END = 2
DROPOUT = 0.2
SMOOTHING = 0.1


def position_encodings(count, width):
    half = width // 2
    frequencies = 1e4 ** (-torch.arange(half, dtype=torch.float64) / max(half - 1, 1))
    angles = torch.arange(count)[:, None] * frequencies
    return functional.pad(torch.cat([angles.sin(), angles.cos()], dim=1), (0, width % 2)).float()


def random_tensors(args):
    """By their names in a model file, without the prefix."""
    width, hidden = args.width, args.feed_forward
    norm = {"norm/gamma": (width,), "norm/beta": (width,)}
    branches = {
        "self": {"query_key_value": (3, width, width), "output": (width, width)},
        "cross": {
            "query": (width, width),
            "key_value": (2, width, args.memory_width),
            "output": (width, width),
        },
        "feed": {
            "hidden": (hidden, width),
            "hidden_bias": (hidden,),
            "output": (width, hidden),
            "output_bias": (width,),
        },
    }
    shapes = {"embedding": (args.vocabulary, width)} | norm
    for layer in range(args.layers):
        for branch, own in branches.items():
            shapes |= {f"layer_{layer}/{branch}/{key}": size for key, size in (own | norm).items()}
    return {
        name: torch.ones(shape) if name.endswith("gamma") else torch.randn(shape) / shape[-1] ** 0.5
        for name, shape in shapes.items()
    }


class Decoder(nn.Module):
    def __init__(self, tensors, heads, length, dropout):
        super().__init__()
        self.tensors = nn.ParameterDict(tensors)
        self.layers = sum(name.endswith("feed/hidden") for name in tensors)
        self.heads = heads
        self.dropout = dropout
        self.width = tensors["embedding"].shape[-1]
        memory_width = tensors["layer_0/cross/key_value"].shape[-1]
        self.token_positions = nn.Buffer(position_encodings(length, self.width))
        self.memory_positions = nn.Buffer(position_encodings(129, memory_width))

    def drop(self, x):
        return functional.dropout(x, self.dropout)

    def norm(self, x, prefix):
        gamma, beta = self.tensors[prefix + "norm/gamma"], self.tensors[prefix + "norm/beta"]
        return functional.layer_norm(x, (self.width,), gamma, beta, eps=1e-6)

    def dense(self, x, name):
        bias = self.tensors.get(name + "_bias")
        return functional.linear(x, self.tensors[name].flatten(0, -2), bias)

    def in_heads(self, x, name):
        """Queries, keys or values, or several of them, each as [comment][head][row]."""
        shape = (-1, self.heads, self.width // self.heads)
        return self.dense(x, name).unflatten(-1, shape).permute(2, 0, 3, 1, 4).unbind()

    def attend(self, inputs, prefix, causal):
        mixed = functional.scaled_dot_product_attention(
            *inputs, dropout_p=self.dropout, is_causal=causal
        )
        return self.dense(mixed.transpose(1, 2).flatten(2), prefix + "output")

    def layer(self, x, memory, index):
        own, cross, feed = (f"layer_{index}/{branch}/" for branch in ("self", "cross", "feed"))
        inputs = self.in_heads(self.norm(x, own), own + "query_key_value")
        x = x + self.drop(self.attend(inputs, own, causal=True))
        queries = self.in_heads(self.norm(x, cross), cross + "query")
        inputs = queries + self.in_heads(memory, cross + "key_value")
        x = x + self.drop(self.attend(inputs, cross, causal=False))
        hidden = self.drop(self.dense(self.norm(x, feed), feed + "hidden").relu())
        return x + self.drop(self.dense(hidden, feed + "output"))

    def forward(self, tokens, squares, sides):
        """Logits for padded comments. `squares` has 128 vectors for each."""
        side = sides[:, None, None].to(squares.dtype).expand(-1, 1, squares.shape[-1])
        memory = torch.cat([squares, side], dim=1) + self.memory_positions
        inputs = functional.pad(tokens[:, :-1], (1, 0), value=PAD)
        x = functional.embedding(inputs, self.tensors["embedding"]) * (inputs != PAD)[..., None]
        x = self.drop(x * self.width**0.5 + self.token_positions)
        for index in range(self.layers):
            x = self.layer(x, memory, index)
        return self.dense(self.norm(x, ""), "embedding")


def summed_loss(logits, tokens):
    others = logits.shape[-1] - 1
    entropy = -(1 - SMOOTHING) * math.log(1 - SMOOTHING) - SMOOTHING * math.log(SMOOTHING / others)
    # PyTorch spreads its share over the label too.
    total = functional.cross_entropy(
        logits.flatten(0, 1),
        tokens.flatten(),
        ignore_index=PAD,
        reduction="sum",
        label_smoothing=SMOOTHING * (others + 1) / others,
    )
    return total - entropy * (tokens != PAD).sum().to(total.dtype)


def print_gradients(args):
    """Prints the summed loss and accuracy, and each tensor's gradient, in double precision."""
    metadata, tensors = policy_torch.read_tensors(args.model)
    own = {name.removeprefix(PREFIX): tensors[name] for name in tensors if name.startswith(PREFIX)}
    batch = policy_torch.read_tensors(args.batch)[1]
    tokens, subjects = batch["tokens"], batch["subjects"]
    net = Decoder(own, int(metadata["architecture.heads"]), tokens.shape[1], dropout=0).double()
    logits = net(tokens, batch["encodings"][subjects[:, :2]].flatten(1, 2).double(), subjects[:, 2])
    loss = summed_loss(logits, tokens)
    loss.backward()
    print("metrics", loss.item(), (logits.argmax(dim=-1) == tokens)[tokens != PAD].sum().item())
    for name, tensor in net.tensors.items():
        print(PREFIX + name, *tensor.grad.flatten().tolist())


def new_encoder(args, device):
    """A function that gives a batch's 128 vectors for each comment."""
    size = args.batch_size
    if args.tower_blocks == 0:
        squares = torch.rand(size, 128, args.memory_width, device=device)
        return lambda: squares
    order = torch.contiguous_format if args.baseline == "plain" else torch.channels_last
    tower = policy_torch.Net(args.tower_blocks, args.memory_width, 1).eval().requires_grad_(False)
    tower.to(device, memory_format=order)
    images = torch.rand(2 * size, policy_torch.INPUT_PLANES, 8, 8) < 0.1
    images = images.float().to(device, memory_format=order)
    return lambda: tower.encode(images).permute(0, 2, 3, 1).reshape(size, 128, -1)


def print_speed(args):
    """Times training steps on one random batch that is already on the device."""
    device = policy_torch.prepare_device(args.baseline)
    tuned = args.baseline == "tuned"
    slots = max(args.length, args.pad_to)
    net = Decoder(random_tensors(args), args.heads, slots, DROPOUT).to(device)
    tokens = torch.randint(END, args.vocabulary, (args.batch_size, args.length), device=device)
    count = tokens.numel()
    tokens = functional.pad(tokens, (0, slots - args.length), value=PAD)
    sides = torch.randint(2, (args.batch_size,), device=device)
    encode = new_encoder(args, device)
    optimizer = torch.optim.Adam(
        net.parameters(), lr=1e-4, eps=1e-7, fused=args.baseline != "plain", capturable=tuned
    )

    def mean_loss():
        return summed_loss(net(tokens, encode(), sides), tokens) / count

    wall, cpu = policy_torch.time_steps(
        torch.compile(mean_loss) if tuned else mean_loss, optimizer, args
    )
    print("tokens-per-second", args.steps * count / wall)
    print("tokens-per-cpu-second", args.steps * count / cpu)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    modes = parser.add_subparsers(required=True)

    gradients = modes.add_parser("gradients", help=print_gradients.__doc__)
    gradients.set_defaults(run=print_gradients, num_threads=1)
    gradients.add_argument("model", help="from nnet-init or nnet-train")
    gradients.add_argument("batch", help="safetensors with tokens, subjects and encodings")

    speed = modes.add_parser("speed", help=print_speed.__doc__)
    speed.set_defaults(run=print_speed)
    speed.add_argument("--baseline", choices=["cpu", "plain", "tuned"], default="cpu")
    sizes = {"layers": 6, "width": 512, "heads": 8, "feed-forward": 2048, "vocabulary": 8000}
    sizes |= {"memory-width": 256, "batch-size": 256, "length": 64, "steps": 4, "num-threads": 2}
    for name, default in sizes.items():
        speed.add_argument("--" + name, type=int, default=default)
    speed.add_argument("--pad-to", type=int, default=0, help="padding does not count as tokens")
    speed.add_argument(
        "--tower-blocks", type=int, default=0, help="run such a tower twice for each comment"
    )

    args = parser.parse_args()
    torch.set_num_threads(args.num_threads)
    args.run(args)


if __name__ == "__main__":
    main()
