"""The report's charts. Plotly reads tags in any text, so every label goes through `_text`."""

import html
from collections import defaultdict
from collections.abc import Iterable
from statistics import mean
from typing import Any

import plotly.graph_objects as go

Rule = dict[str, Any]

BAR_COLOUR = "#31688e"
EDGE_COLOUR = "#b9c2cc"
LONGEST_LABEL = 32


def top_items(labels: list, counts: list[int]) -> go.Figure:
    places = list(range(len(labels)))
    bars = go.Bar(x=counts, y=places, orientation="h", marker_color=BAR_COLOUR)
    bars.update(hovertext=[_text(label) for label in labels], hoverinfo="text+x")
    names = {"tickvals": places, "ticktext": [_short(label) for label in labels]}
    return _figure([bars], xaxis_title="transactions", yaxis=names | {"autorange": "reversed"})


def by_length(itemsets: dict[int, int]) -> go.Figure:
    lengths = sorted(itemsets)
    bars = go.Bar(x=lengths, y=[itemsets[length] for length in lengths], marker_color=BAR_COLOUR)
    return _figure([bars], xaxis={"title": "items", "type": "category"}, yaxis_title="itemsets")


def support_and_confidence(rules: list[Rule]) -> go.Figure:
    rules = sorted(rules, key=lambda rule: rule["lift"])  # The strongest are drawn on top.
    dots = _dots(rules, _column(rules, "support"), _column(rules, "confidence"), size=7)
    axis = {"title": "support", "type": "log", "dtick": "D2", "tickformat": "~%"}
    return _figure([dots], xaxis=axis, yaxis={"title": "confidence", "tickformat": "~%"})


def rule_graph(rules: list[Rule]) -> go.Figure:
    """Three layers: items lead from the left to their rules, and those to items on the right."""
    rules = _grouped(rules)
    heights = _spread(len(rules))
    edges: list[tuple] = []
    traces = [_dots(rules, [0] * len(rules), heights, size=12)]
    for side, x, text_side in (("antecedent", -1, "left"), ("consequent", 1, "right")):
        item_heights = _near_their_rules(_column(rules, side), heights)
        for rule, height in zip(rules, heights, strict=True):
            for item in rule[side]:
                edges += [(x, item_heights[item]), (0, height), (None, None)]
        items = go.Scatter(x=[x] * len(item_heights), y=list(item_heights.values()))
        items.update(text=list(map(_short, item_heights)), textposition=f"middle {text_side}")
        items.update(mode="markers+text", marker_color=BAR_COLOUR, hoverinfo="skip")
        traces.append(items.update(cliponaxis=False))
    xs, ys = zip(*edges, strict=True)
    lines = go.Scatter(x=xs, y=ys, mode="lines", line={"color": EDGE_COLOUR, "width": 1})
    layers = {"tickvals": [-1, 0, 1], "ticktext": ["if", "rule", "then"], "range": [-2, 2]}
    bare = {"showgrid": False, "zeroline": False}
    traces.insert(0, lines.update(hoverinfo="skip"))
    return _figure(traces, xaxis=layers | bare, yaxis={"visible": False})


def _grouped(rules: list[Rule]) -> list[Rule]:
    """The rules, with those that share items next to each other."""
    first_rule: dict[Any, int] = {}
    keys = []
    for place, rule in enumerate(rules):
        items = rule["antecedent"] + rule["consequent"]
        group = min(first_rule.get(item, place) for item in items)
        first_rule = dict.fromkeys(items, group) | first_rule
        keys.append((group, str(rule["consequent"]), place))
    return [rules[place] for *_, place in sorted(keys)]


def _near_their_rules(sides: list[list], heights: list[float]) -> dict[Any, float]:
    """Each item's height, in the order of its rules' mean height, so that few edges cross."""
    pulls = defaultdict(list)
    for items, height in zip(sides, heights, strict=True):
        for item in items:
            pulls[item].append(height)
    ordered = sorted(pulls, key=lambda item: mean(pulls[item]))
    return dict(zip(ordered, _spread(len(ordered)), strict=True))


def _spread(number: int) -> list[float]:
    return [(place + 0.5) / number for place in range(number)]


def _dots(rules: list[Rule], x: list, y: list, size: int) -> go.Scatter:
    lift = {"color": _column(rules, "lift"), "colorscale": "Viridis_r"}
    marker = lift | {"size": size, "colorbar": {"title": "lift", "thickness": 12}}
    tips = [
        f"{_join(rule['antecedent'])} ⇒ {_join(rule['consequent'])}<br>"
        f"count {rule['count']:,}, confidence {rule['confidence']:.1%}, lift {rule['lift']:.2f}"
        for rule in rules
    ]
    return go.Scatter(x=x, y=y, mode="markers", marker=marker, hovertext=tips, hoverinfo="text")


def _figure(traces: list, **layout: Any) -> go.Figure:
    margin = {"l": 10, "r": 10, "t": 10, "b": 10}
    figure = go.Figure(traces, {"template": "plotly_white", "showlegend": False, "margin": margin})
    return figure.update_layout(**layout)


def _column(rules: list[Rule], name: str) -> list:
    return [rule[name] for rule in rules]


def _join(labels: Iterable) -> str:
    return ", ".join(map(_short, labels))


def _short(label: Any) -> str:
    text = str(label)
    return _text(text if len(text) <= LONGEST_LABEL else f"{text[: LONGEST_LABEL - 1]}…")


def _text(label: Any) -> str:
    return html.escape(str(label), quote=False)
