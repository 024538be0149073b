"""The experiments' figures. Each function takes the rows of one table."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from lidkit.report.drawing import COLOURS, GREY, INK, NARROW, WIDE, Plot, look, panels
from lidkit.report.study_tables import FAMILIES, PRINTED, STUDIES
from lidkit.report.typesetting import condition_title


def _percent(rows: pd.DataFrame, *columns: str) -> np.ndarray:
    """These columns in per cent, as a (columns, rows) array."""
    return 100 * rows[list(columns)].to_numpy(float).T


def gains(rows: pd.DataFrame) -> list[Plot]:
    (study, name), conditions = rows.iloc[0][["study", "measure"]], rows.groupby("condition", sort=False)
    comparisons = rows["comparison"].unique()

    def draw(figure: Figure) -> None:
        row_of_axes = panels(figure, 1, len(conditions), (2.9, 0.65, 0.1, 0.35), sharex=True)[0]
        for axes, (condition, chosen) in zip(row_of_axes, conditions, strict=True):
            places, (gain, low, high) = np.arange(len(chosen)), _percent(chosen, "gain", "gain_low", "gain_high")
            colours = np.where(chosen["verdict"] == "appears", COLOURS[0], GREY)
            axes.hlines(places, 0, 1, transform=axes.get_yaxis_transform(), color="#f3f4f6", linewidth=9, zorder=0)
            axes.axvline(0, color=INK, linewidth=0.6)
            axes.hlines(places, low, high, colors=colours)
            axes.scatter(gain, places, s=14, c=colours, zorder=3)
            axes.plot(_percent(chosen, *PRINTED).T, places, "|", color=COLOURS[1], markersize=8, markeredgewidth=1.3)
            axes.set(ylim=(len(chosen) - 0.5, -0.5), yticks=[])
            axes.set_title(condition_title(condition), y=1)
            axes.spines["left"].set_visible(False)
            axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5], prune="both"))
        first, margin = row_of_axes[0], row_of_axes[0].get_yaxis_transform()
        first.set_xlim(max(first.get_xlim()[0], np.nanmin([*_percent(rows, "gain")[0], -90]) - 10), None)
        for place, comparison in enumerate(comparisons):
            first.text(-0.03, place, comparison, transform=margin, ha="right", va="center", size=7.5)
        figure.text(0.7, 0.28 / figure.get_figheight(), f"Relative gain in {name} (%)", ha="center")
        keys = [Line2D([], [], color=colour, marker="o") for colour in (COLOURS[0], GREY)]
        keys.append(Line2D([], [], color=COLOURS[1], marker="|", linestyle="", markersize=8, markeredgewidth=1.3))
        names = ["appears", "does not appear", "the paper's, on LRE"]
        figure.legend(keys, names, loc="lower center", bbox_to_anchor=(0.7, 0), ncols=3, borderaxespad=0)

    caption = "Lines are paired 95 % intervals over speakers. A gain appears if its whole interval is above zero."
    if study == "windows":
        caption += " The paper's gains are at 30 s, on LRE 2007 and 2009."
    size = (WIDE, 1 + 0.19 * len(comparisons))
    return [Plot(f"gains_{study}", f"{STUDIES[study]}: which gains appear", caption, size, draw)]


def dictionary_size(rows: pd.DataFrame) -> list[Plot]:
    def draw(figure: Figure) -> None:
        axes, places = panels(figure, 1, 1, (0.55, 0.45, 0.12, 0.17))[0, 0], np.arange(len(rows))
        eer, low, high = _percent(rows, "eer", "eer_low", "eer_high")
        axes.fill_between(places, low, high, color=COLOURS[0], alpha=0.13, linewidth=0)
        axes.plot(places, eer, **look(0))
        axes.set_xticks(places, rows["exemplars"])
        axes.set(xlabel="Exemplars for each language", ylabel=f"EER at {condition_title(rows.condition.iloc[0])} (%)")
        axes.grid(axis="y")

    caption = "The cosine encoder without LDA and WCCN. The band is a 95 % interval over speakers."
    return [Plot("dictionary_size", "Exemplars: the paper's Figure 2", caption, (NARROW, 2.4), draw)]


def fusion_ranges(rows: pd.DataFrame) -> list[Plot]:
    conditions, sizes = rows.groupby("condition", sort=False), rows["size"].unique()

    def draw(figure: Figure) -> None:
        row_of_axes = panels(figure, 1, len(conditions), (0.55, 0.7, 0.1, 0.35))[0]
        figure.subplots_adjust(wspace=0.25)
        for axes, (condition, families) in zip(row_of_axes, conditions, strict=True):
            for index, (family, title) in enumerate(FAMILIES.items()):
                chosen = families[families["family"] == family]
                low, high = _percent(chosen, "cavg_min", "cavg_max")
                if len(chosen) > 1:
                    places = chosen["size"] + 0.12 * (index - 1)
                    axes.vlines(places, low, high, color=COLOURS[index], linewidth=2.5, alpha=0.4)
                    axes.plot(places, (low + high) / 2, **look(index), label=title, linewidth=0.8, markersize=3)
                elif len(chosen):
                    axes.axhline(low[0], color=COLOURS[index], linewidth=1, linestyle="--", label=title)
            axes.set(xticks=sizes, xlabel="Systems fused")
            axes.set_title(condition_title(condition), y=1)
            axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5]))
            axes.grid(axis="y")
        row_of_axes[0].set_ylabel("Cavg (%)")
        keys = row_of_axes[0].get_legend_handles_labels()
        figure.legend(*keys, loc="lower center", ncols=5, fontsize=7.5, columnspacing=1, handletextpad=0.4)

    caption = "Bars run from the best to the worst subset of each size; lines join their middles."
    plot = Plot("fusion_ranges", "Window lengths: fusion and its controls", caption, (WIDE, 2.7), draw)
    return [plot] if len(sizes) > 1 else []


def subsets(rows: pd.DataFrame) -> list[Plot]:
    rows = rows[rows["family"] == "windows"]
    conditions, windows = rows.groupby("condition", sort=False), rows.loc[rows["size"] == 1, "systems"].unique()
    heights = [1.0] * len(conditions) + [0.13 * len(windows)]

    def draw(figure: Figure) -> None:
        *plots, key = panels(figure, len(heights), 1, (0.65, 0.05, 0.25, 0.17), height_ratios=heights)[:, 0]
        for axes, (condition, chosen) in zip(plots, conditions, strict=True):
            places = np.arange(len(chosen)) + 0.7 * chosen["size"].to_numpy()  # a gap between sizes
            gain, low, high = _percent(chosen, "gain", "gain_low", "gain_high")
            picked = chosen["picked"].to_numpy()  # marked as well as dark, since a bar may have no height
            axes.vlines(places, 0, gain, np.where(picked, COLOURS[0], "#a9cde6"), linewidth=min(300 / len(places), 22))
            axes.vlines(places, low, high, color=INK, linewidth=0.5)
            axes.plot(places[picked], gain[picked], "o", color=INK, markerfacecolor="white", markeredgewidth=0.7)
            axes.axhline(0, color=INK, linewidth=0.6)
            axes.text(1.005, 0.5, condition_title(condition), transform=axes.transAxes, rotation=270, va="center")
            axes.set(xticks=[], xlim=(places[0] - 0.8, places[-1] + 0.8))
            axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
            axes.spines["bottom"].set_visible(False)
            axes.grid(axis="y")
        member = chosen["systems"].str.get_dummies("+")[windows].to_numpy(bool).T
        levels, columns = np.indices(member.shape).reshape(2, -1)
        key.scatter(places[columns], levels, s=min(500 / len(places), 16), c=np.where(member.ravel(), INK, "#e0e2e6"))
        key.set(xticks=[], xlim=plots[0].get_xlim(), ylim=(len(windows) - 0.5, -0.5), frame_on=False)
        key.set_yticks(range(len(windows)), windows, size=7)
        key.tick_params(length=0)
        figure.text(0.012, 0.56, f"Gain in Cavg over {rows.reference.iloc[0]} (%)", rotation=90, va="center")

    caption = (
        "Every subset of the windows, marked by the dots below, with paired 95 % intervals over speakers. "
        "Dark, marked bars are the subsets that the development data picks."
    )
    plot = Plot("subsets", "Window lengths: the paper's Figure 3", caption, (WIDE, 0.6 + 1.1 * sum(heights)), draw)
    return [plot] if len(windows) > 1 else []


FIGURES = {"gains": gains, "figure2": dictionary_size, "ranges": fusion_ranges, "subsets": subsets}
