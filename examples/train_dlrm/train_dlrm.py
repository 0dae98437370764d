"""Trains a small DLRM on the simulated NPU, and the same model in float beside it.

It exits with 1 if their ROC AUC on held-out data differs by more than 0.02.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from clicks import Clicks, first_weights
from float_dlrm import FloatDlrm
from npu_dlrm import Npu, NpuDlrm

import npusim

LR, TABLE_LR, AUC_TOLERANCE = 0.025, 4.0, 0.02


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--npu", default="u55-128")
    parser.add_argument("--precision", choices=["int8", "int16", "mixed"], default="mixed")
    parser.add_argument(
        "--mode", choices=["timed", "fast"], default="timed", help="fast counts no cycles"
    )
    parser.add_argument("--steps", type=count, default=120)
    parser.add_argument("--batch", type=count, default=96)
    parser.add_argument("--held-out", type=count, default=2000, help="how many samples")
    parser.add_argument("--seed", type=count, default=1)
    parser.add_argument("--plot", type=Path, default=Path("dlrm_loss.svg"), help="an SVG to write")
    return parser.parse_args()


def show_progress(step: int, steps: int, loss: float) -> None:
    bar = "#" * (30 * step // steps)
    end = "\n" if step == steps else ""
    if end or sys.stderr.isatty():
        print(
            f"\r[{bar:<30}] {step}/{steps}, loss {loss:.3f}", end=end, file=sys.stderr, flush=True
        )


def loss_plot(curves: dict[str, list[float]]) -> str:
    top, steps = max(map(max, curves.values())), len(curves["NPU"])
    parts = [
        '<rect width="640" height="360" fill="white"/>',
        '<path d="M50 20V320H620" fill="none" stroke="gray"/>',
    ]
    for share in 0, 0.5, 1:
        parts.append(f'<text x="10" y="{324 - 300 * share}">{top * share:.2f}</text>')
        parts.append(f'<text x="{44 + 570 * share}" y="340">{steps * share:.0f}</text>')
    for row, ((name, losses), colour) in enumerate(
        zip(curves.items(), ("#d55e00", "#0072b2"), strict=True)
    ):
        points = " ".join(
            f"{50 + 570 * step / steps:.1f},{320 - 300 * loss / top:.1f}"
            for step, loss in enumerate(losses, 1)
        )
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}"/>')
        parts.append(
            f'<text x="460" y="{30 + 18 * row}" fill="{colour}">{name}: log loss by step</text>'
        )
    style = 'viewBox="0 0 640 360" font-family="sans-serif" font-size="13"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {style}>'
    return "\n".join([opening, *parts, "</svg>\n"])


def main() -> int:
    arguments, start = parse_arguments(), time.monotonic()
    clicks, weights = Clicks(arguments.seed), first_weights(arguments.seed)
    npu = Npu(
        npusim.Device(arguments.npu, mode=arguments.mode), arguments.precision, arguments.batch
    )
    models: dict[str, NpuDlrm | FloatDlrm] = {
        "NPU": NpuDlrm(npu, weights),
        "float": FloatDlrm(weights),
    }
    losses: dict[str, list[float]] = {name: [] for name in models}
    for step in range(arguments.steps):
        batch, left = clicks.batch(arguments.batch), 1 - step / arguments.steps
        for name, model in models.items():
            logits = model.learn(batch, LR * left, TABLE_LR * left / arguments.batch)
            losses[name].append(float(np.mean(np.logaddexp(0, logits) - batch.labels * logits)))
        show_progress(step + 1, arguments.steps, losses["NPU"][-1])

    if total := npu.cycles.total():
        print(f"{'kernel':<24}{'cycles a step':>14}{'share':>8}")
        for name, cycles in npu.cycles.most_common():
            print(f"{name:<24}{cycles // arguments.steps:>14,}{cycles / total:>8.1%}")
    held_out = clicks.batch(arguments.held_out)
    ours, theirs = (
        npusim.quality.roc_auc(model.logits(held_out), held_out.labels) for model in models.values()
    )
    print(f"ROC AUC on {arguments.held_out} held-out samples: NPU {ours:.4f}, float {theirs:.4f}")
    arguments.plot.write_text(loss_plot(losses))
    print(f"The loss is plotted in {arguments.plot}. It all took {time.monotonic() - start:.0f} s.")
    return int(abs(ours - theirs) > AUC_TOLERANCE)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (npusim.Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
