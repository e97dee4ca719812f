"""Writes the manual's performance tables and charts from data/results.

A table replaces what stands between <!-- table NAME --> and <!-- end --> in a page.
"""

import argparse
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean

from bench import roofline
from bench.charts import speed_chart
from bench.results import ROOT, Record, compared, load, speedup

PAGES = "README.md", "docs/performance.md"
SUITES = {
    "llm": "Language-model GEMMs, bf16",
    "bert": "BERT-large's GEMMs",
    "mxnet": "MXNet's operator suite",
    "resnet-fwd": "ResNet-50 at batch 256, forward",
    "resnet-bwd-data": "ResNet-50 at batch 256, backward-data",
    "resnet-bwd-weight": "ResNet-50 at batch 256, backward-weight",
    "grouped": "CUTLASS's grouped convolutions",
    "images-1": "Five image models' layers, batch 1",
    "images-16": "Five image models' layers, batch 16",
    "images-64": "Five image models' layers, batch 64",
    "layers": "Newer models' layers, untuned",
}
FAMILIES = {
    "Convolutional networks": {
        "resnet50": "ResNet-50, channels-last",
        "resnet50-f32": "ResNet-50, f32 and NCHW",
        "googlenet": "GoogLeNet, channels-last",
        "densenet121": "DenseNet-121",
        "convnext-tiny": "ConvNeXt-T",
        "efficientnet-b0": "EfficientNet-B0",
        "regnet-y-3-2gf": "RegNetY-3.2GF",
    },
    "Transformers": {
        "bert-base": "BERT-base, 128 tokens",
        "t5-encoder": "T5-base's encoder, 512 tokens",
        "llama-tokens": "Four Llama-3 8B layers, one token",
        "llama-prefill": "Four Llama-3 8B layers, 2,048 tokens",
        "vit-b-16": "ViT-B/16",
    },
    "Training steps": {
        "resnet50-training": "ResNet-50",
        "vit-b-16-training": "ViT-B/16",
        "gpt2-training": "GPT-2, 1,024 tokens",
    },
}

# The heading, and then the rows.
Rows = Iterator[Sequence[object]]
TABLES: dict[str, Callable[[], Rows]] = {}


def table(rows: Callable[[], Rows]) -> Callable[[], Rows]:
    TABLES[rows.__name__.replace("_", "-")] = rows
    return rows


def figure(value: float) -> str:
    """With three digits, or all of a whole number's."""
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def ratio(value: float) -> str:
    return f"**{value:.2f}**" if round(value, 2) < 1 else f"{value:.2f}"


def against(record: Record, baseline: str = "vendor") -> str:
    return ratio(speedup(record, baseline)) if f"{baseline}_us" in record else "-"


def mean_and_worst(ratios: Iterable[float]) -> tuple[str, str]:
    listed = list(ratios)
    return ratio(geometric_mean(listed)), ratio(min(listed))


def code(record: Record) -> str:
    """Long lists of sizes are cut."""
    return f"`{re.sub(r'(,[0-9]+){3,}', ',...', record['problem'])}`"


def models_by_name() -> dict[str, Record]:
    return {row["model"]: row for row in load("models") if "model" in row}


def attention_rows(is_backward: bool) -> list[Record]:
    every = load("attention")
    return [x for x in every if ("--dir bwd" in x["problem"]) == is_backward]


@table
def headline() -> Rows:
    yield "Whole models, untuned", "Models", "Default `torch.compile` / ours", "Worst"
    rows = models_by_name()
    for family, names in FAMILIES.items():
        yield family, len(names), *mean_and_worst(rows[x]["ratio"] for x in names)


@table
def suites() -> Rows:
    yield "Suite", "Rows", "Vendor / ours", "Worst", "Of the roofline", "The worst row"
    for name, title in SUITES.items():
        rows = compared(load(name))
        roof = geometric_mean(filter(None, map(roofline.share_of_roof, rows)))
        share = "-" if name == "layers" else f"{roof:.0%}"
        worst = code(min(rows, key=speedup))
        yield title, len(rows), *mean_and_worst(map(speedup, rows)), share, worst


@table
def alone() -> Rows:
    yield "ResNet-50's layers at batch 1", "Vendor / ours", "Worst"
    for name, title in ("resnet-1", "Back to back"), ("resnet-1-alone", "Alone"):
        yield title, *mean_and_worst(map(speedup, load(name)))


def against_vendor(records: Iterable[Record]) -> Rows:
    yield "Problem", "Ours, us", "Vendor / ours"
    yield from ((code(x), figure(x["time_us"]), against(x)) for x in records)


@table
def slow_layers() -> Rows:
    slow = (x for x in load("layers") if speedup(x) < 0.9)
    return against_vendor(sorted(slow, key=speedup))


@table
def gemms() -> Rows:
    return against_vendor(load("gemms") + load("other"))


@table
def fusion() -> Rows:
    yield "Problem", "Ours, us", "Baseline", "Baseline / ours", "No epilogue / ours"
    for x in load("fusion") + [x for x in load("functions") if "cuBLAS" in x["vendor"]]:
        baseline = "cuBLASLt" if "cuBLASLt" in x["vendor"] else "Memory bandwidth"
        yield code(x), figure(x["time_us"]), baseline, against(x), against(x, "bare")


@table
def fused_resnet() -> Rows:
    yield "Baseline", "Layers", "Baseline / ours", "Worst"
    for key, title in (
        ("vendor", "cuDNN's convolution, then one elementwise kernel"),
        ("vendor2", "cuDNN's fused graph"),
    ):
        rows = compared(load("fused-resnet"), key)
        yield title, len(rows), *mean_and_worst(speedup(x, key) for x in rows)


@table
def rows() -> Rows:
    shares: dict[str, dict[str, str]] = {}
    for record in load("functions"):
        if "bandwidth" in record["vendor"]:
            kind, type, length = record["name"].rsplit("_", 2)
            name = f"{'Softmax' if kind == 'softmax' else 'RMSNorm'}, {type}"
            shares.setdefault(name, {})[length] = f"{speedup(record):.0%}"
    yield "Elements in a row", *next(iter(shares.values()))
    yield from ((name, *cells.values()) for name, cells in shares.items())


@table
def attention() -> Rows:
    yield "Row", "Forward, us", "cuDNN / ours", "Backward, us", "cuDNN / ours"
    both = attention_rows(False), attention_rows(True)
    for pair in zip(*both, strict=True):
        cells = (cell for x in pair for cell in (figure(x["time_us"]), against(x)))
        yield f"`{pair[0]['name']}`", *cells
    forward, backward = (geometric_mean(map(speedup, compared(x))) for x in both)
    yield "Geometric mean", "", ratio(forward), "", ratio(backward)


@table
def quantized() -> Rows:
    yield "Operands", "m", "Rows", "cuBLASLt / ours", "Worst"
    wide = {x["name"]: x["vendor_us"] for x in load("int4-baseline")}
    narrow = [x | {"vendor_us": wide[x["name"]]} for x in load("int4")]
    for title, records in ("int4 weights", narrow), ("fp8", load("fp8-blocks")):
        classes: dict[int, list[float]] = {}
        for record in compared(records):
            m = int(record["problem"].split()[2])
            classes.setdefault(max(m, 16), []).append(speedup(record))
        for m, ratios in sorted(classes.items()):
            label = "Up to 16" if m == 16 else m
            yield title, label, len(ratios), *mean_and_worst(ratios)


@table
def zero_points() -> Rows:
    yield "Problem", "Plain, us", "With `--zero-a --constant-b`, us"
    records = load("zero-points")
    for pair in zip(records[::2], records[1::2], strict=True):
        yield code(pair[0]), *(figure(x["time_us"]) for x in pair)


@table
def models() -> Rows:
    times = "Eager, ms", "Inductor, ms", "Ours, ms"
    ratios = "Inductor / ours", "The same without replay"
    yield "Model", "Batch", *times, *ratios, "Inductor's first call, s", "Ours, s"
    rows = models_by_name()
    for family, names in FAMILIES.items():
        means = (
            ratio(geometric_mean(rows[x][key] for x in names))
            for key in ("ratio", "call_ratio")
        )
        yield f"**{family}**", "", "", "", "", *means, "", ""
        for name, title in names.items():
            row = rows[name]
            yield (
                title,
                row["batch"],
                *(figure(row[f"{x}_ms"]) for x in ("eager", "inductor", "gemcut")),
                ratio(row["ratio"]),
                ratio(row["call_ratio"]),
                *(f"{row[f'{x}_first_s']:.1f}" for x in ("inductor", "gemcut")),
            )


@table
def exported() -> Rows:
    ratios = "`torch.compile` / plan", "The same without replay"
    yield (
        "Model",
        "Batch",
        "Without Python, ms",
        "From Python, ms",
        *ratios,
        "Workspace, MiB",
    )
    records = (x for x in load("exported") if "model" in x)
    for row in sorted(records, key=lambda x: (x["model"], x["batch"])):
        yield (
            f"`{row['model']}`",
            row["batch"],
            figure(row["native_ms"]),
            figure(row["plan_ms"]),
            ratio(row["gemcut_ms"] / row["plan_ms"]),
            ratio(row["gemcut_call_ms"] / row["plan_call_ms"]),
            figure(row["workspace"] / 2**20),
        )


@table
def amd_published() -> Rows:
    yield (
        "Chip",
        "Class",
        "Rows",
        "Published / predicted",
        "Long rows",
        "Of them, below 0.8",
    )
    for x in load("amd-published"):
        cells = x["chip"], x["class"], x["rows"], ratio(x["mean"]), x["long_rows"]
        yield *cells, f"{x['slow_share']:.0%}"


@table
def amd_headline() -> Rows:
    yield (
        "Best published time / our *prediction*",
        "Best class",
        "Large GEMMs",
        "Worst class",
    )
    for chip in "gfx942", "gfx950":
        means = {
            x["class"]: x["mean"] for x in load("amd-published") if x["chip"] == chip
        }
        worst, *_, best = sorted(means, key=means.__getitem__)
        ends = [f"{ratio(means[x])} ({x})" for x in (best, worst)]
        yield chip, ends[0], ratio(means["GEMM, large"]), ends[1]


def markdown(name: str) -> str:
    heading, *rows = ("| " + " | ".join(map(str, x)) + " |\n" for x in TABLES[name]())
    return "".join([heading, "|---" * heading.count(" | ") + "|---|\n", *rows])


def charts() -> dict[str, str]:
    rows = {title: compared(load(name)) for name, title in SUITES.items()}
    rows["Attention, forward"] = compared(attention_rows(False))
    rows["Attention, backward"] = compared(attention_rows(True))
    (gpu,) = {x["gpu"] for each in rows.values() for x in each}
    title = (
        f"Speed against cuBLASLt and cuDNN on an {gpu}. "
        "Each dot is a problem, and each bar a geometric mean."
    )
    colours = {
        **{f"Image models, batch {n}": [f"images-{n}"] for n in (1, 16, 64)},
        "ResNet-50, batch 256": ["resnet-fwd", "resnet-bwd-data", "resnet-bwd-weight"],
        "BERT, MXNet, grouped": ["bert", "mxnet", "grouped"],
        "Language models": ["llm"],
    }
    return {
        "docs/speed.svg": speed_chart(
            title, {name: [*map(speedup, each)] for name, each in rows.items()}
        ),
        "docs/roofline.svg": roofline.plot(
            {
                k: [x for name in names for x in load(name)]
                for k, names in colours.items()
            }
        ),
    }


def with_tables(page: Path) -> str:
    return re.sub(
        r"(<!-- table (\S+) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}\n{markdown(found[2])}\n{found[3]}",
        page.read_text(),
        flags=re.DOTALL,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail on a change")
    checks = parser.parse_args().check
    stale = []
    for name, text in (charts() | {x: with_tables(ROOT / x) for x in PAGES}).items():
        path = ROOT / name
        if not path.exists() or path.read_text() != text:
            stale.append(name)
            if not checks:
                path.write_text(text)
    for name in stale:
        print(f"{name} is not what data/results gives" if checks else f"wrote {name}")
    return int(checks and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
