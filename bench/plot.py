"""Draw race's tables, on standard input, as an SVG on standard output.

Each table starts with the same contender, and the axis is the ratio to it, so several can share one
picture. The picture has its own background, so it is legible on any page.
"""
import math, re, sys
from xml.sax.saxutils import escape

WIDTH, LEFT, RIGHT, TOP, ROW = 720, 205, 570, 72, 30
STYLE = """
  text { font: 14px system-ui, sans-serif; fill: #1f2328 }
  .page { fill: #ffffff; stroke: #d0d7de }
  .grid { stroke: #d8dee4 }
  .base { stroke: #59636e }
  .faint { font-size: 12px; fill: #59636e }
  .mark { fill: #6e7781; stroke: #6e7781; stroke-width: 2 }
  .own .mark { fill: #0969da; stroke: #0969da }
  .own text, .title { font-weight: bold }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 }
    .page { fill: #0d1117; stroke: #3d444d }
    .grid { stroke: #30363d }
    .base { stroke: #9198a1 }
    .faint { fill: #9198a1 }
    .mark { fill: #9198a1; stroke: #9198a1 }
    .own .mark { fill: #58a6ff; stroke: #58a6ff }
  }
"""

rows = {}
for line in sys.stdin:
    if row := re.fullmatch(r"(\S.*?) +([\d.]+) +([\d.]+) +([\d.]+) +[\d.]+ to [\d.]+\n", line):
        median, p99, ratio = map(float, row.group(2, 3, 4))
        rows.setdefault(row[1], (ratio, ratio * p99 / median, median))
base = next(iter(rows))
ticks = [step * 10.0**power for power in range(-3, 4) for step in (1, 3)]
low = max(tick for tick in ticks if tick <= min(row[0] for row in rows.values()))
high = min(tick for tick in ticks if tick >= max(row[1] for row in rows.values()))
bottom = TOP + ROW * len(rows)


def x(ratio):
    return round(LEFT + (RIGHT - LEFT) * math.log(ratio / low) / math.log(high / low), 1)


def text(left, top, words, anchor="start", kind=None):
    kind = f' class="{kind}"' if kind else ""
    print(f'<text x="{left}" y="{top}" text-anchor="{anchor}"{kind}>{escape(words)}</text>')


print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 56}"',
      f'viewBox="0 0 {WIDTH} {bottom + 56}" role="img">')
print(f"<title>Time to start a command, against {escape(base)}</title><style>{STYLE}</style>")
print(f'<rect class="page" x="0.5" y="0.5" width="{WIDTH - 1}" height="{bottom + 55}" rx="6"/>')
text(20, 30, "Time to run /bin/true", kind="title")
text(20, 50, "A dot is the median; its line reaches to the 99th percentile.", kind="faint")
text(RIGHT + 66, TOP - 6, "ratio", "end", "faint")
text(WIDTH - 20, TOP - 6, "ms", "end", "faint")
for tick in ticks[ticks.index(low):ticks.index(high) + 1]:
    print(f'<path class="{"base" if tick == 1 else "grid"}" d="M{x(tick)} {TOP}V{bottom}"/>')
    text(x(tick), bottom + 18, f"{tick:g}", "middle", "faint")
text((LEFT + RIGHT) // 2, bottom + 40, f"against {base} (logarithmic; less is faster)", "middle", "faint")
for place, (name, (ratio, tail, median)) in enumerate(sorted(rows.items(), key=lambda row: row[1])):
    y = TOP + ROW * place + ROW // 2
    print('<g class="own">' if name == "sbx" else "<g>")
    text(20, y + 5, name)
    print(f'<path class="mark" d="M{x(ratio)} {y}H{x(tail)}"/>',
          f'<circle class="mark" cx="{x(ratio)}" cy="{y}" r="4"/>')
    text(RIGHT + 66, y + 5, f"{ratio:.2f}", "end")
    text(WIDTH - 20, y + 5, f"{median:.1f}", "end")
    print("</g>")
print("</svg>")
